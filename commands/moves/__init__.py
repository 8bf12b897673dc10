"""Places tenants in cells, finds them there, and moves a live tenant from one cell to another.

`workflow.py` lists the steps of a move in order. docs/cells.md describes them for operators.
"""
