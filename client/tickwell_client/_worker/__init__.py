"""The queue worker, which leases runs, calls a handler for each and reports the outcomes."""
