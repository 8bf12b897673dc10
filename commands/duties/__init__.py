"""Background work. Each duty is one pass that a test can call."""
