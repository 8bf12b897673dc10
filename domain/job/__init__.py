"""The Job aggregate: what to run, and when."""
