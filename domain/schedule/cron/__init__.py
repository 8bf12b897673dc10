"""Cron expressions: parsing, evaluating and describing them."""
