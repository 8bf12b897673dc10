"""A node's processes: the supervisor, and the children that it starts for the node's roles."""
