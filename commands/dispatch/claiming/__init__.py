"""The claim transaction, and the limits that it obeys."""
