"""The sender against a server that somebody else wrote, with and without TLS."""

import asyncio
import socket
import subprocess
from types import SimpleNamespace

import pytest

from domain.job.target import HttpTarget
from infra.targets.http.warmup import forecast
from tests.support.programs import program
from tests.support.waiting import wait_until

CONFIG = """
daemon off; master_process off; pid nginx.pid;
events {}
http {
    access_log off;
    client_body_temp_path tmp; proxy_temp_path tmp; fastcgi_temp_path tmp;
    uwsgi_temp_path tmp; scgi_temp_path tmp;
    server {
        listen 127.0.0.1:%d; listen 127.0.0.1:%d ssl;
        client_header_timeout 6s;
        ssl_certificate cert.pem; ssl_certificate_key key.pem;
        keepalive_requests 7;
        sub_filter_types *;
        location / { return 200 "$ssl_server_name"; }
        location /connection { return 200 "$connection"; }
        location /chunked { sub_filter a b; return 200 "aaa"; }
        location /until-close { sub_filter a b; chunked_transfer_encoding off; return 200 "aaa"; }
        location /brief { keepalive_timeout 20ms; return 204; }
        location /small { client_max_body_size 1k; return 200; }
        location /hang-up { return 444; }
    }
}
"""
CERTIFICATE = (
    "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2"
    " -subj /CN=localhost -addext subjectAltName=DNS:localhost -keyout key.pem -out cert.pem"
)


@pytest.fixture(scope="module")
def nginx(tmp_path_factory):
    folder = tmp_path_factory.mktemp("nginx")
    subprocess.run(CERTIFICATE.split(), cwd=folder, check=True, capture_output=True)
    with (
        socket.create_server(("127.0.0.1", 0)) as plain,
        socket.create_server(("127.0.0.1", 0)) as secure,
    ):
        ports = plain.getsockname()[1], secure.getsockname()[1]
    (folder / "nginx.conf").write_text(CONFIG % ports)
    command = [program("nginx"), "-p", folder, "-c", "nginx.conf", "-e", "stderr"]
    with subprocess.Popen(command) as process:
        try:
            # It writes this file once it listens.
            wait_until(lambda: (folder / "nginx.pid").exists() or process.poll() is not None)
            assert process.poll() is None, "nginx did not start"
            yield SimpleNamespace(
                http=f"http://127.0.0.1:{ports[0]}",
                https=f"https://localhost:{ports[1]}",
                ca_file=str(folder / "cert.pem"),
            )
        finally:
            process.kill()


@pytest.fixture(autouse=True)
def localhost_is_ipv4(monkeypatch):
    look_up = socket.getaddrinfo
    monkeypatch.setattr(socket, "getaddrinfo", lambda _, *a, **k: look_up("127.0.0.1", *a, **k))


@pytest.fixture(params=["http", "https"])
def url(request, nginx, rig):
    rig.configure(ca_file=nginx.ca_file)
    return getattr(nginx, request.param)


@pytest.mark.parametrize("path", ["/chunked", "/until-close"])
async def test_responses_without_a_length_are_read(rig, url, path):
    result = await rig.call(url + path)
    assert (result.outcome, result.output) == ("succeeded", "baa")


async def test_a_herd_shares_connections_that_the_server_retires_in_turn(rig, url):
    results = []
    # In waves: on a busy machine, hundreds of handshakes at once would all time out together.
    for _ in range(20):
        results += await rig.results(rig.dispatch(url + "/connection", 10))
    assert {(result.outcome, result.error) for result in results} == {("succeeded", None)}
    assert 200 / 7 <= len({result.output for result in results}) < 200


async def test_a_kept_connection_that_the_server_closed_is_not_used(rig, url):
    for _ in range(3):
        assert (await rig.call(url + "/brief")).http_status == 204
        await asyncio.sleep(0.2)


async def test_a_herd_is_unharmed_by_a_server_that_closes_idle_connections(rig, url, monkeypatch):
    monkeypatch.setattr(forecast, "SMALLEST_HERD", 4)
    monkeypatch.setattr(forecast, "_LEAD", 600)
    run_ids = rig.prepare(url, 6, seconds_ahead=100)
    # They are sent just as the server would close the connections that followed the sentinel.
    await asyncio.sleep(7.05)
    rig.sender.dispatch(run_ids)
    results = await rig.results(run_ids)
    assert {(result.outcome, result.error) for result in results} == {("succeeded", None)}


async def test_a_response_that_comes_before_the_whole_request_is_sent_stands(rig, url):
    result = await rig.call(url + "/small", payload=b'"%s"' % (b"x" * 260_000))
    assert result.http_status == 413
    assert (await rig.call(HttpTarget(url, "HEAD"))).http_status == 200


async def test_a_hang_up_after_the_request_is_an_unknown_outcome(rig, url):
    result = await rig.call(url + "/hang-up")
    assert (result.outcome, result.unknown) == ("failed", True)


async def test_tls_names_the_server(rig, nginx):
    rig.configure(ca_file=nginx.ca_file)
    assert (await rig.call(nginx.https)).output == "localhost"


async def test_a_certificate_of_an_unknown_authority_is_refused(rig, nginx):
    result = await rig.call(nginx.https)
    assert (result.outcome, result.unknown) == ("failed", False)
    assert "certificate was refused" in result.error


async def test_a_certificate_for_another_name_is_refused(rig, nginx):
    rig.configure(ca_file=nginx.ca_file)
    assert "mismatch" in (await rig.call(nginx.https.replace("localhost", "127.0.0.1"))).error


async def test_https_to_a_plain_port_says_that_tls_failed(rig, nginx):
    assert "TLS failed" in (await rig.call(nginx.http.replace("http", "https"))).error
