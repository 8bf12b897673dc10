"""Moves a live tenant from one cell to another. `move.py` has the steps."""
