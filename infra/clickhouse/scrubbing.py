"""Masks the keys in stored rows, as `projections/masking.py` does in rows that arrive.

Rows are changed in place, because a job's old version that was inserted again could bring a deleted
job back. So the rules are repeated here in SQL, and a test holds the two together. No statement
holds a key, since ClickHouse logs statements.
"""

from domain.job import urls
from domain.run import echoes
from infra.clickhouse.client import ClickHouse
from projections.batch import SetAside
from projections.masking import BEFORE_URL, URL_IN_STATE, masked_set_aside

_RECORDS_AT_ONCE = 100


def scrub(clickhouse: ClickHouse) -> None:
    """Safe to repeat and to interrupt. A table with nothing to mask is only read."""
    job = {
        "state": _masked_state("state"),
        "target": f"if(target_type = 'http', {_masked_url('target')}, target)",
    }
    error = {"error": _safe_text("error")}
    attempt = error | {"output": _safe_text("output")}
    has_url = f"position(state, {_text(BEFORE_URL)})"
    for table, candidates, columns in (
        ("job_versions", has_url, job),
        ("job_states", has_url, job),
        ("runs_by_time", f"target_type = 'http' AND {_suspect('error', 'output')}", attempt),
        ("runs_by_job", f"target_type = 'http' AND {_suspect('error')}", error),
        # It has no `target_type`, but only an answer has a status.
        ("setbacks", f"http_status IS NOT NULL AND {_suspect('error', 'output')}", attempt),
    ):
        _update(clickhouse, table, candidates, columns)
    _scrub_set_aside(clickhouse)


def _update(clickhouse: ClickHouse, table: str, candidates: str, columns: dict[str, str]) -> None:
    differs = " OR ".join(f"{name} != {masked}" for name, masked in columns.items())
    where = f"ifNull({candidates} AND ({differs}), false)"
    if clickhouse.rows(f"SELECT 1 FROM {table} WHERE {where} LIMIT 1", bounded=False):
        layout = clickhouse.layout
        changes = ", ".join(f"{name} = {masked}" for name, masked in columns.items())
        clickhouse.execute(
            f"ALTER TABLE {layout.stored(table)} {layout.everywhere} UPDATE {changes}"
            f" WHERE {where} SETTINGS mutations_sync = 2"
        )


def _scrub_set_aside(clickhouse: ClickHouse) -> None:
    layout, after = clickhouse.layout, -1
    while rows := clickhouse.rows(
        f"SELECT digest, body, error FROM set_aside FINAL WHERE kind = 'record'"
        f" AND digest > {after} ORDER BY digest LIMIT {_RECORDS_AT_ONCE}"
    ):
        after = rows[-1]["digest"]
        changed = {}
        for row in rows:
            stored = SetAside("record", row["body"], row["error"])
            if (masked := masked_set_aside(stored)) != stored:
                changed[row["digest"]] = masked
        if changed:
            clickhouse.insert("set_aside", list(changed.values()))
            clickhouse.execute(
                f"ALTER TABLE {layout.stored('set_aside')} {layout.everywhere}"
                f" DELETE WHERE digest IN {list(changed)} SETTINGS mutations_sync = 2"
            )


def _masked_state(state: str) -> str:
    before = _text(BEFORE_URL)
    return (
        f"arrayFold((text, url) -> replaceOne(text, concat({before}, url, '\"'),"
        f" concat({before}, {_masked_url('url')}, '\"')),"
        f" extractAll({state}, {_text(URL_IN_STATE)}), {state})"
    )


def _masked_url(url: str) -> str:
    mask = _text(urls.MASK)
    origin = f"extract({url}, {_text(f'({urls.ORIGIN})')})"
    path = f"extract({url}, {_text(urls.ORIGIN + '([^?#]*)')})"
    query = f"extract({url}, {_text('^[^?#]*[?]([^#]*)')})"
    item = f"if(item = '', '', concat(extract(item, {_text(urls.NAMED_VALUE)}), {mask}))"
    return f"""concat(
        replaceRegexpOne({origin}, {_text(urls.LOGIN)}, {_text(f"//{urls.MASK}@")}),
        replaceRegexpAll({path}, {_text(urls.LONG_PATH_PART)}, {mask}),
        if(match({url}, '^[^#]*[?]'), '?', ''),
        arrayStringConcat(arrayMap(item -> {item}, splitByChar('&', {query})), '&'),
        if(match({url}, '#'), '#', ''), if(match({url}, '#.'), {mask}, ''))"""


def _safe_text(column: str) -> str:
    mask, label = _text(urls.MASK), _text(echoes.LOCATION)
    text = f"replaceRegexpAll(ifNull({column}, ''), {_text(echoes.SIGNING_SECRET)}, {mask})"
    start = f"position({text}, {label}) + length({label})"
    location = _masked_url(f"substring({text}, {start})")
    return f"""multiIf({column} IS NULL, NULL,
        match(ifNull({column}, ''), {_text(echoes.SIGNATURE)}), {mask},
        NOT startsWith({text}, {_text(echoes.REDIRECT)}) OR position({text}, {label}) = 0, {text},
        concat(substring({text}, 1, {start} - 1), {location}))"""


def _suspect(*columns: str) -> str:
    """A cheap condition that every text with something to mask meets."""
    signs = _text(f"{echoes.SIGNATURE}|{echoes.SIGNING_SECRET}|{echoes.LOCATION}")
    return "(" + " OR ".join(f"match(ifNull({name}, ''), {signs})" for name in columns) + ")"


def _text(value: str) -> str:
    return "'" + value.replace("\\", "\\\\").replace("'", "\\'") + "'"
