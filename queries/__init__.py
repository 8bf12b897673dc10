"""The read side: a function per question, with its SQL."""
