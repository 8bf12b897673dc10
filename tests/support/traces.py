"""Searches every table of a database for what a tenant may have left, whatever tables there are."""

import psycopg

# These Postgres tables keep an erased tenant's name, with its cell and the time of its erasure.
KEEP_THE_NAME = {"erasures", "moves", "placements"}


def postgres_rows(url):
    """Returns each table's rows as text."""
    with psycopg.connect(url) as connection:
        connection.execute("SET bytea_output = escape")
        tables = connection.execute("SELECT tablename FROM pg_tables WHERE schemaname = 'public'")
        return {
            name: sorted(row for (row,) in connection.execute(f"SELECT t::text FROM {name} AS t"))
            for (name,) in tables.fetchall()
        }


def tables_with(url, *texts):
    """Returns the rows that hold any of the texts, for each Postgres table that has one."""
    found = {
        table: [row for row in rows if any(text in row for text in texts)]
        for table, rows in postgres_rows(url).items()
    }
    return {table: rows for table, rows in found.items() if rows}


def clickhouse_tables(clickhouse):
    """Returns the names of the tables that store rows."""
    select = "SELECT name FROM system.tables WHERE database = currentDatabase()"
    return {row["name"] for row in clickhouse.rows(f"{select} AND endsWith(engine, 'MergeTree')")}


def clickhouse_tables_with(clickhouse, text):
    """Returns the ClickHouse tables that have a row with the text."""
    has_text = "position(formatRow('TSV', *), %(text)s)"
    return {
        table
        for table in clickhouse_tables(clickhouse)
        if clickhouse.rows(f"SELECT 1 FROM {table} WHERE {has_text} LIMIT 1", {"text": text})
    }
