"""Connections, the pool and statement execution, on psycopg."""
