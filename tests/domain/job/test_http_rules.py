import pytest

from domain.errors import Invalid
from domain.job.http_rules import Origin, body_of, check_http_target, split_url
from domain.job.target import MASK, HttpTarget

URL = "https://example.com/"


def refusal(target, payload=b"{}"):
    with pytest.raises(Invalid) as raised:
        check_http_target(target, payload, "target")
    return raised.value


@pytest.mark.parametrize(
    ("url", "origin", "authority", "path"),
    [
        ("HTTPS://Example.COM", ("https", "example.com", 443), "example.com", "/"),
        ("http://my_app:81/a%20b?x=1#top", ("http", "my_app", 81), "my_app:81", "/a%20b?x=1"),
        ("http://[::1]:8080?q", ("http", "::1", 8080), "[::1]:8080", "/?q"),
        ("http://bü.example/é", ("http", "xn--b-eha.example", 80), "xn--b-eha.example", "/%C3%A9"),
    ],
)
def test_a_url_goes_on_the_wire_as_ascii(url, origin, authority, path):
    assert split_url(url) == (Origin(*origin), path)
    assert Origin(*origin).authority == authority


@pytest.mark.parametrize(
    ("written", "host"),
    [
        ("faß.de", "xn--fa-hia.de"),
        ("FAß.de.:8443", "xn--fa-hia.de."),
        ("βόλος.example", "xn--nxasmm1c.example"),
        ("example.ΒΌΛΟΣ", "example.xn--nxasmq6b"),
        ("نامه\u200cای.example", "xn--mgba3gch31f060k.example"),  # noqa: RUF001
        ("my_app.bü\u3002example", "my_app.xn--b-eha.example"),
        ("☃.example", "xn--n3h.example"),
    ],
)
def test_a_host_is_encoded_by_idna_2008(written, host):
    assert split_url(f"https://{written}/")[0].host == host


@pytest.mark.parametrize(
    ("url", "says"),
    [
        ("example.com/hook", "https://"),
        ("ftp://example.com", "https://"),
        ("https://", "host"),
        ("https://a..b/", "host"),
        ("https://[::1/", "host"),
        ("https://pay\u200dpal.example/", "host"),
        ("https://☃ß.example/", "host"),
        ("https://exa%mple.com/", "host"),
        ("https://example.com:0/", "port"),
        ("https://example.com:99999/", "port"),
        ("https://me:hunter2@example.com/", "`headers`"),
        ("https://hunter2@example.com/", "`headers`"),
        ("https://example.com/a b", "%20"),
        ("https://example.com/\r\nX: y", r"'\r'"),
        ("https://example.com/\ud800", "ud800"),
        ("https://example.com/" + "a" * 5000, "4,096"),
    ],
    ids=lambda value: ascii(value[:40]),
)
def test_a_url_that_cannot_be_called_is_refused(url, says):
    refused = refusal(HttpTarget(url))
    assert refused.field == "target.url"
    assert says in str(refused)
    assert "hunter2" not in str(refused)


def test_an_unknown_method_is_refused():
    assert refusal(HttpTarget(URL, "CONNECT")).field == "target.method"


@pytest.mark.parametrize(
    ("headers", "field"),
    [
        ({"X-Key": "hunter2\r\nX-Other: 1"}, "target.headers.X-Key"),
        ({"X-Key": "hunter2\n"}, "target.headers.X-Key"),
        ({"X-Key": "hunter2\0"}, "target.headers.X-Key"),
        ({"X-Key": "hunter2", "x-key": "2"}, "target.headers.x-key"),
        ({"content-LENGTH": "1"}, "target.headers.content-LENGTH"),
        ({"Tickwell-Tenant": "other"}, "target.headers.Tickwell-Tenant"),
        ({"Webhook-Id": "1"}, "target.headers.Webhook-Id"),
        ({"X Key": "1"}, "target.headers"),
        ({"X-Key\n": "1"}, "target.headers"),
        ({"": "1"}, "target.headers"),
        ({"X-Key": "hunter2" * 3000}, "target.headers"),
        ({f"X-{n}": "" for n in range(65)}, "target.headers"),
    ],
)
def test_a_bad_header_is_refused_without_quoting_its_value(headers, field):
    refused = refusal(HttpTarget(URL, headers=headers))
    assert refused.field == field
    assert "hunter2" not in str(refused)


@pytest.mark.parametrize(
    ("content_type", "payload", "body"),
    [
        ("Application/JSON; charset=utf-8", b'{"a": 1.10}', b'{"a": 1.10}'),
        ("application/json", b'"text"', b'"text"'),
        ("text/csv", rb'"a,\u00e9\n"', "a,é\n".encode()),
        ("text/csv", b"null", b""),
    ],
)
def test_the_content_type_decides_the_body(content_type, payload, body):
    assert body_of(HttpTarget(URL, headers={"content-type": content_type}), payload) == body


@pytest.mark.parametrize("payload", [b"{}", b"1", rb'"\ud800"'])
def test_another_content_type_needs_a_string_unless_it_is_still_masked(payload):
    check_http_target(HttpTarget(URL, headers={"Content-Type": MASK}), payload, "target")
    target = HttpTarget(URL, headers={"Content-Type": "text/plain"})
    assert refusal(target, payload).field == "payload"
