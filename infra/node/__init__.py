"""Wires a node, and runs its processes."""
