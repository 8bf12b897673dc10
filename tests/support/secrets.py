"""URLs with keys in them, and a search of all that ClickHouse holds."""

# Each URL, and how history shows it.
URLS = {
    "https://example.com/nightly": "https://example.com/nightly",
    "https://example.com/a?code=k3y": "https://example.com/a?code=***",
    "HTTP://example.com?a=k3y&&b=k3y=;c/k3y?": "HTTP://example.com?a=***&&b=***",
    "https://example.com/?k3y&k3y==": "https://example.com/?***&***",
    "https://example.com/a#k3y?k3y": "https://example.com/a#***",
    "https://example.com/a?#": "https://example.com/a?#",
    "https://example.com/é?a=\"k3y\\'é": "https://example.com/é?a=***",
    f"https://{'h' * 30}.com/{'é' * 19}/k3y{'x' * 17}/": f"https://{'h' * 30}.com/{'é' * 19}/***/",
}


def everything_in(rows):
    """The text of every table and view, with superseded rows. `rows` runs a query."""
    tables = [row["name"] for row in rows("SHOW TABLES")]
    return repr({table: rows(f"SELECT * FROM `{table}`") for table in tables})
