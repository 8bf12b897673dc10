"""Turns domain objects into response bodies."""
