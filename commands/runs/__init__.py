"""The commands that change runs."""
