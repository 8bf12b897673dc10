"""The Run aggregate: one occurrence of a job, and its attempts."""
