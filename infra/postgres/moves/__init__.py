"""The SQL behind `commands/moves/ports.py`, and the fence that every transaction reads."""
