"""Carries events from the outbox to the projectors."""
