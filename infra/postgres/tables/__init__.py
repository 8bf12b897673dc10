"""The SQL of the working tables. Each class implements a port of `commands/ports`."""
