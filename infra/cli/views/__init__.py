"""Prints jobs, runs and throttles for people."""
