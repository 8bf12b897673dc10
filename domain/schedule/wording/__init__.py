"""English text about schedules, for descriptions and error messages."""
