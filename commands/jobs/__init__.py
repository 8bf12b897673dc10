"""The commands that change jobs, or add runs to them."""
