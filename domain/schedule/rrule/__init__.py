"""Parses, expands and describes RFC 5545 recurrence rules."""
