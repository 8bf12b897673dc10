"""Ways to share a queue, a pass or a pool among tenants."""
