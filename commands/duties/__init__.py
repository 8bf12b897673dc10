"""The scheduler's background work. Each duty is a pass that a thread, or a test, repeats."""
