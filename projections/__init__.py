"""The published form of events, and the ClickHouse rows made from it."""
