"""Sends attempts to pushed targets, which are all targets except queues."""
