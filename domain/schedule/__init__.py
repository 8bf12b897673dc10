"""Schedules, and the occurrences that they give."""
