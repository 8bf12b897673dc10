"""Prints jobs, runs, throttles and calendars for people."""
