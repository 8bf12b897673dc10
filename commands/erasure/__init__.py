"""Erases a tenant from every cell, from history and from Kafka. Start at `ports.py`."""
