"""Tracks which lanes have work, and when to claim it."""
