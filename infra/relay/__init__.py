"""Carries events from a cell's outbox to the read side, and rebuilds that side."""
