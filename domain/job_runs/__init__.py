"""The rules that span a job and its runs: planning, catch-up, overlap and health."""
