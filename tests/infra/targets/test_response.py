import asyncio
from email.utils import formatdate

import pytest

from domain.job.target import HttpTarget
from domain.run.attempt import Result
from domain.times import DAY
from infra.targets.http.response import ResponseReader, retry_after
from tests.infra.targets.rig import OK, until

SUCCEEDED = Result("succeeded", http_status=200)
CHUNKED = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"
WHOLE_RESPONSES = {
    "length": OK,
    "chunked": CHUNKED + b"1\r\no\r\n1\r\nk\r\n0\r\nX-Trailer: 1\r\n\r\n",
    "interim": b"HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\n" + OK,
    "offer": OK.replace(b"OK\r\n", b"OK\r\nUpgrade: h2\r\nConnection: Upgrade\r\n"),
}
MALFORMED_RESPONSES = {
    "folded": OK.replace(b"OK\r\n", b"OK\r\nX-Note: one\r\n two\r\n"),
    "length twice": OK.replace(b"OK\r\n", b"OK\r\nContent-Length: 2\r\n"),
    "length and chunks": OK.replace(b"OK\r\n", b"OK\r\nTransfer-Encoding: chunked\r\n"),
    "length in words": OK.replace(b": 2", b": two"),
    "space in a name": OK.replace(b"OK\r\n", b"OK\r\nX Note : 1\r\n"),
    "no colon": OK.replace(b"OK\r\n", b"OK\r\nWarning in line 3\r\n"),
    "control character": OK.replace(b"OK\r\n", b"OK\r\nX-Note: \x01\r\n"),
    "bare line feeds": OK.replace(b"\r\n", b"\n"),
    "loose status line": OK.replace(b"HTTP/1.1 ", b"http/1.1  "),
    "bad interim": b"HTTP/1.1 103 Early Hints\r\nLink: a\r\n b\r\n\r\n" + OK,
}


def and_close(response):
    def serve(transport, _):
        transport.write(response)
        transport.close()

    return serve


def endless(head, piece):
    def serve(transport, _, data=head):
        if not transport.is_closing():
            transport.write(data)
            asyncio.get_running_loop().call_later(0.001, serve, transport, _, piece)

    return serve


@pytest.mark.parametrize("form", WHOLE_RESPONSES)
async def test_a_whole_response_succeeds_and_leaves_the_connection_for_the_next(rig, form):
    rig.configure(slots=2)
    server = await rig.serve(WHOLE_RESPONSES[form])
    results = await rig.results(rig.dispatch(server.url, 5))
    assert results == [Result("succeeded", output="ok", http_status=200)] * 5
    assert server.accepted < 5


@pytest.mark.parametrize("form", WHOLE_RESPONSES)
def test_a_response_may_arrive_a_byte_at_a_time(form):
    response, data = ResponseReader(), WHOLE_RESPONSES[form]
    response.expect(head_only=False)
    assert [response.feed(bytes([byte])) for byte in data] == [False] * (len(data) - 1) + [True]
    assert response.result(int).output == "ok"


@pytest.mark.parametrize("head", [b"HTTP/1.0 200 OK", b"HTTP/1.1 200 OK\r\nContent-Length: 99"])
async def test_the_status_decides_when_a_close_ends_the_body(rig, head):
    server = await rig.serve(and_close(head + b"\r\n\r\nok"))
    assert await rig.call(server.url) == Result("succeeded", output="ok", http_status=200)


async def test_the_status_decides_when_the_body_stalls(rig):
    server = await rig.serve(CHUNKED + b"2\r\nok\r\n")
    result = await rig.call(server.url, timeout=1000)
    assert result == Result("succeeded", output="ok", http_status=200)


@pytest.mark.parametrize("form", MALFORMED_RESPONSES)
async def test_the_status_decides_when_the_head_is_malformed_and_the_connection_goes(rig, form):
    server = await rig.serve(MALFORMED_RESPONSES[form])
    assert [await rig.call(server.url) for _ in range(2)] == [SUCCEEDED] * 2
    assert len(server.used) == 2
    await until(lambda: not server.open)


@pytest.mark.parametrize("form", MALFORMED_RESPONSES)
def test_a_malformed_head_may_arrive_a_byte_at_a_time(form):
    response = ResponseReader()
    response.expect(head_only=False)
    assert any(response.feed(bytes([byte])) for byte in MALFORMED_RESPONSES[form])
    assert (response.result(int), response.reusable) == (SUCCEEDED, False)


@pytest.mark.parametrize(
    "response",
    [
        and_close(b"HTTP/1.1 200 OK\r\nContent-"),
        endless(b"HTTP/1.1 200 OK\r\nX: ", b"x" * 16_384),
        b"HTTP/1.1 200 OK\r\n",
    ],
    ids=["cut off", "endless", "stalled"],
)
async def test_the_status_decides_when_the_head_never_ends(rig, response):
    server = await rig.serve(response)
    assert await rig.call(server.url, timeout=2000) == SUCCEEDED


async def test_a_failure_with_a_malformed_head_is_known_and_keeps_its_retry_after(rig):
    server = await rig.serve(b"HTTP/1.1 503 Busy\r\nX: a\r\n b\r\nRetry-After: 7\r\n\r\n")
    error = "the target answered 503 Service Unavailable"
    assert await rig.call(server.url) == Result("failed", error, None, 503, retry_after=7000)


async def test_the_response_to_head_has_no_body_to_wait_for(rig):
    server = await rig.serve(OK.removesuffix(b"ok"))
    assert await rig.call(HttpTarget(server.url, "HEAD")) == Result("succeeded", http_status=200)


@pytest.mark.parametrize(
    "response",
    [
        endless(CHUNKED, b"400\r\n" + b"x" * 1024 + b"\r\n"),
        endless(b"HTTP/1.1 200 OK\r\nContent-Length: 200000000\r\n\r\n", b"x" * 65_536),
    ],
)
async def test_only_4_kib_of_an_endless_body_are_read(rig, response):
    server = await rig.serve(response)
    assert await rig.call(server.url) == Result("succeeded", output="x" * 4096, http_status=200)
    await until(lambda: not server.open)


async def test_a_body_that_is_not_text_is_made_storable_and_never_unpacked(rig):
    head = b"HTTP/1.1 200 OK\r\nContent-Encoding: gzip\r\nContent-Length: 4\r\n\r\n"
    server = await rig.serve(head + b"\x1f\x8b\0a")
    assert (await rig.call(server.url)).output == "\x1f\ufffd\ufffda"


@pytest.mark.parametrize(
    ("response", "says"),
    [
        (and_close(b""), "broke"),
        (and_close(b"HTTP/1.1 20"), "broke"),
        (and_close(b"HTTP/1.1 100 Continue\r\n\r\n"), "broke"),
        (b"HTTP/1.1 2000 OK\r\n\r\n", "not valid HTTP"),
        (b"no line ends here", "not valid HTTP"),
        (b"220 mail ready\r\n", "not valid HTTP"),
        (endless(b"HTTP/1.1 103 Hints\r\nX: ", b"x" * 16_384), "128 KiB"),
        (endless(b"", b"HTTP/1.1 102 Processing\r\n\r\n" * 500), "128 KiB"),
    ],
)
async def test_without_a_status_the_outcome_is_unknown_and_nothing_is_resent(rig, response, says):
    server = await rig.serve(response)
    result = await rig.call(server.url)
    assert (result.outcome, result.unknown, server.paths) == ("failed", True, ["/"])
    assert says in result.error


@pytest.mark.parametrize("extra", [b"HTTP/1.1 500 Oops\r\nContent-Length: 0\r\n\r\n", b"HTT", b"?"])
async def test_bytes_after_a_response_are_never_taken_for_the_next(rig, extra):
    server = await rig.serve(OK + extra)
    assert [(await rig.call(server.url)).http_status for _ in range(3)] == [200] * 3


@pytest.mark.parametrize("status", [301, 302, 307, 308])
async def test_a_redirect_fails_and_names_its_location(rig, status):
    other = await rig.serve()
    head = f"HTTP/1.1 {status} Moved\r\nLocation: {other.url}/new\r\nContent-Length: 0\r\n\r\n"
    result = await rig.call((await rig.serve(head.encode())).url)
    assert (result.outcome, result.http_status, result.unknown) == ("failed", status, False)
    assert f"{other.url}/new" in result.error
    assert other.accepted == 0


async def test_a_retry_after_date_is_read_by_the_databases_clock(rig):
    rig.notes.now = lambda: 1_000_000_000_000
    date = formatdate(1_000_000_090, usegmt=True)
    head = f"HTTP/1.1 503 Busy\r\nretry-after: {date}\r\nContent-Length: 5\r\n\r\nlater"
    result = await rig.call((await rig.serve(head.encode())).url)
    error = "the target answered 503 Service Unavailable"
    assert result == Result("failed", error, "later", 503, retry_after=90_000)


@pytest.mark.parametrize(
    ("value", "wait"),
    [
        (b"120 ", 120_000),
        (b"9" * 5000, 3650 * DAY),
        (b"Thu Jan  1 00:01:00 1970", 50_000),
        (b"Thu, 01 Jan 1970 00:00:00 GMT", 0),
        (b"Fri, 31 Dec 9999 23:59:59 GMT", 3650 * DAY),
        (b"Fri, 31 Dec 99999999999999999999 23:59:59 GMT", None),
        (b"Fri, 32 Dec 2027 23:59:59 GMT", None),
        (b"-5", None),
        (b"soon", None),
        (b"\xff", None),
    ],
    ids=lambda value: repr(value)[:40],
)
def test_retry_after_is_bounded_and_a_malformed_one_is_ignored(value, wait):
    assert retry_after(value, now=10_000) == wait
