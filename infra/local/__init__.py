"""Real Postgres, ClickHouse and Kafka servers for one machine."""
