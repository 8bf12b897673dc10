"""The API's request handlers, one module for each resource. `table.py` lists them all."""
