"""Kafka's clients and topics: the event topic that carries history, and the targets' topics."""
