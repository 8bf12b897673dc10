"""Saves and loads aggregates with the `eventsourcing` library. Start at `application.py`."""
