"""Runs the engine in ClickHouse's wheel as a server, in a folder that holds its config.xml."""

import importlib
from pathlib import Path

# The engine listens only while a query runs, so the last one never ends.
_SERVE = (
    "SYSTEM START LISTEN HTTP; SYSTEM START LISTEN TCP;"
    " SELECT count() FROM system.numbers WHERE sleepEachRow(1) SETTINGS max_block_size=1"
)

if __name__ == "__main__":
    # The wheel's public entry points cannot listen; this private one is why its version is pinned.
    engine = importlib.import_module("chdb")._chdb
    # With a relative path, the engine cannot sync a part's directory.
    result = engine.query(_SERVE, "TabSeparated", path=str(Path("data").absolute()))
    raise SystemExit(result.error_message())
