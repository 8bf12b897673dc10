"""The subcommands for a tenant's users. Those that need a node call its API."""
