"""Parses, evaluates and describes cron expressions."""
