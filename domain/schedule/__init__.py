"""Parses schedules and computes their occurrences. Start at `schedule.py` and `timetable.py`."""
