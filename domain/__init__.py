"""The scheduler's rules. They do no I/O, and take time and randomness as arguments."""
