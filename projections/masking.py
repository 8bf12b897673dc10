"""Masks the keys in rows that come from the first release, whose relay left them in.

`infra/clickhouse/scrubbing.py` does the same to the rows that are already stored.
"""

import re
from base64 import b64decode, b64encode

from msgspec.structs import replace

from domain.job.urls import masked_url
from domain.run.echoes import safe_to_publish
from projections.batch import Batch, SetAside
from projections.published import JobRow, RunRow

# What comes before a target's URL in a job's `state`, and the URL, still escaped as JSON.
BEFORE_URL = '["http","'
URL_IN_STATE = r'\["http","((?i:https?)://(?:[^"\\]|\\.)*)'

_URL_IN_STATE = re.compile(URL_IN_STATE)
_URL_IN_RECORD = re.compile(r'("target":"|\[\\"http\\",\\")((?i:https?)://[^"\\]*)')
_TEXT_IN_RECORD = re.compile(r'("(?:output|error)":")((?:[^"\\]|\\.)*)')


def masked(batch: Batch) -> Batch:
    return replace(
        batch,
        runs=[_masked_run(row) if row.target_type == "http" else row for row in batch.runs],
        jobs=[_masked_job(row) for row in batch.jobs],
        set_aside=[masked_set_aside(each) for each in batch.set_aside],
    )


def masked_set_aside(aside: SetAside) -> SetAside:
    """The record could not be read, so its URLs and texts are found by what precedes them."""
    if aside.kind != "record":
        return aside
    try:
        record = b64decode(aside.body).decode(errors="surrogateescape")
    except ValueError:
        return aside
    record = _URL_IN_RECORD.sub(lambda found: found[1] + masked_url(found[2]), record)
    record = _TEXT_IN_RECORD.sub(lambda found: f"{found[1]}{safe_to_publish(found[2])}", record)
    return replace(aside, body=b64encode(record.encode(errors="surrogateescape")).decode())


def _masked_run(row: RunRow) -> RunRow:
    output, error = safe_to_publish(row.output), safe_to_publish(row.error)
    if output == row.output and error == row.error:
        return row
    return replace(row, output=output, error=error)


def _masked_job(row: JobRow) -> JobRow:
    if BEFORE_URL not in row.state:
        return row
    state = _URL_IN_STATE.sub(lambda found: BEFORE_URL + masked_url(found[1]), row.state)
    target = masked_url(row.target) if row.target_type == "http" else row.target
    return replace(row, state=state, target=target)
