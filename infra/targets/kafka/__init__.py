"""Delivers attempts to tenants' Kafka topics."""
