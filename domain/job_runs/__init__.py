"""The rules that span a job and its runs: planning, catch-up, overlap and health.

They work on a `LockedJob`. Start reading at `reconciling.py`, which applies them in order.
"""
