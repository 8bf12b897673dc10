"""The rules. Pure: no I/O, and time and ids are arguments."""
