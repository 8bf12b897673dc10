"""The write side: handlers that own transactions and lock order."""
