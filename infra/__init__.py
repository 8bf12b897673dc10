"""Everything that touches a server, a socket or a terminal."""
