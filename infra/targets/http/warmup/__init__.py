"""Opens connections before a herd is due."""
