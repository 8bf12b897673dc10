"""Sends attempts to HTTP and Kafka targets."""
