"""What the workloads share: the servers, the load, and the stopwatch."""
