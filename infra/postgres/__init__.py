"""The write side's storage in Postgres: the event store and its working tables. See `store.py`."""
