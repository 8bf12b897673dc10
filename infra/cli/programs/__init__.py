"""The programs that `tickwell work` runs."""
