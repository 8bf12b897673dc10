"""The Python client of Tickwell."""
