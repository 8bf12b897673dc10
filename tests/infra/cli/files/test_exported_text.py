"""Whatever a payload holds, `apply` reads an exported file as the same payload."""

import msgspec
import pytest

from commands.requests import Written
from infra.cli.files.export import HeaderVariables, job_fields, section
from infra.cli.files.job_file import read_file
from infra.cli.files.payload import parse_exactly
from infra.cli.files.source import Source
from infra.web.serializers.jobs import serialize_job
from tests.support.builders import a_job
from tickwell_client import Job

TEXTS = ["", " a ", "~", "null", "NULL", "no", "<<", "=", "1e5", "-", "*a", "!env A", "a: b", "é😀"]
TEXTS += ["a\nb\n", "\u00a0", "\u2028\x85\ufeff\x7f\0", "\U000e0001", "\\n\"'", "#", "k" * 2000]
PAYLOADS = [
    msgspec.json.encode({text: [text] for text in TEXTS}),
    b"[1.10, -0, 1e5, 1E+5, 1.0e5, 1.0e+5, %b, true, null, [], {}]" % (b"9" * 5000),
    b'{"a": 1,\r\n\t"a": 2}',
    b"[" * 100 + b"]" * 100,
    b'""',
    b"false",
]


def exported(payload, status="active"):
    job = msgspec.structs.replace(a_job(), status=status)
    body = msgspec.json.encode(serialize_job(Written(job, payload, False, None)))
    fields = job_fields(msgspec.json.decode(body, type=Job), HeaderVariables())
    text = "".join(section("jobs", [("a", fields)]))
    assert text.replace("\n", "").isprintable()
    (declared,) = read_file(Source("f.yaml", text)).jobs
    return declared


@pytest.mark.parametrize("payload", PAYLOADS, ids=range(len(PAYLOADS)))
def test_a_payload_reads_back_the_same(payload):
    sent = msgspec.json.encode(exported(payload).definition["payload"])
    assert parse_exactly(sent) == parse_exactly(payload)


def test_only_an_active_job_runs_where_it_is_new():
    statuses = ("active", "paused", "completed")
    assert [exported(b"1", status).paused for status in statuses] == [False, True, True]


def test_payloads_differ_by_more_than_spacing_and_escapes():
    assert parse_exactly(b'{"\\u00e9": [1, 2]}') == parse_exactly('{"é":[1,2]}'.encode())
    distinct = [b"1", b"1.0", b'"1"', b"true", b"[]", b"{}", b'{"a":1,"b":1}', b'{"b":1,"a":1}']
    parsed = list(map(parse_exactly, distinct))
    assert [parsed.count(each) for each in parsed] == [1] * len(distinct)
