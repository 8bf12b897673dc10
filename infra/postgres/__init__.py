"""The event store and its working tables."""
