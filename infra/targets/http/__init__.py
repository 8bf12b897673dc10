"""The HTTP client that delivers webhooks."""
