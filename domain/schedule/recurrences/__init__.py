"""The series of instants of each kind of schedule. Start at `building.py`."""
