import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from http.client import HTTPConnection

from prometheus_client.parser import text_string_to_metric_families

from infra.settings import Settings
from infra.web.server import _Server


def responses_counted(node, route):
    families = text_string_to_metric_families(node.api.get("/metrics").body.decode())
    samples = [sample for family in families for sample in family.samples]
    return sum(sample.value for sample in samples if sample.labels.get("route") == route)


def test_metrics_cover_every_process_and_name_no_tenant(web_cluster, tenant):
    node = web_cluster.start("commands", {"TICKWELL_PROCESSES": "2"})
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(node.api.of(tenant).get, ["/jobs/a"] * 100))
    for _ in range(5):
        assert responses_counted(node, "/v1/tenants/{tenant}/jobs/{job_id}") == 100
    assert tenant.encode() not in node.api.get("/metrics").body
    node.kill()


def test_sigterm_fails_readiness_and_answers_waiting_workers(web_cluster, tenant):
    # A drain longer than the test waits for, so that sitting it out would fail.
    node = web_cluster.start("commands", {"TICKWELL_DRAIN_SECONDS": "3000"})
    with ExitStack() as stack:
        idle, waiting, probe = (
            stack.enter_context(closing(HTTPConnection("127.0.0.1", node.port, timeout=40)))
            for _ in range(3)
        )
        idle.connect()
        waiting.request("POST", f"/v1/tenants/{tenant}/queues/q/leases", b'{"wait_seconds": 60}')
        node.api.of(tenant).post("/queues/q/leases", {"wait_seconds": 0.2}).expect(200)
        node.process.terminate()
        assert waiting.getresponse().read() == b'{"runs":[]}'
        # A slow machine may find the port closed already, which fails a probe just as well.
        with suppress(ConnectionError):
            probe.request("GET", "/readyz")
            assert probe.getresponse().status == 503
        assert node.process.wait(40) == 0
    assert "Traceback" not in node.log


def test_a_node_whose_postgres_is_unavailable_is_alive_but_not_ready(web_cluster):
    with socket.socket() as refusing:
        refusing.bind(("127.0.0.1", 0))
        unavailable = {
            "TICKWELL_POSTGRES_URL": f"postgresql://u:pw@127.0.0.1:{refusing.getsockname()[1]}/d"
        }
        node = web_cluster.launch("commands", unavailable).wait("/healthz")
        with ThreadPoolExecutor() as pool:
            paths = ["/readyz", "/readyz?role=any", "/v1/tenants/t/jobs/a"]
            ready, either, job = pool.map(node.api.get, paths)
        node.kill()
    assert "Postgres" in ready.expect(503)["detail"]
    assert (job.status, job.headers["Retry-After"]) == (503, "1")
    for private in ("pw", "127.0.0.1", "refused"):
        assert private.encode() not in ready.body + job.body + either.body
    assert either.status == 503
    assert "Connection refused" in node.log


def test_a_node_keeps_a_connection_longer_than_a_load_balancer_does():
    # test_connections.py shows that this setting is what closes them.
    assert _Server(Settings()).cfg.keepalive > 600


def test_a_relay_is_not_ready_without_its_stores(web_cluster):
    with socket.socket() as refusing:
        refusing.bind(("127.0.0.1", 0))
        unavailable = f"127.0.0.1:{refusing.getsockname()[1]}"
        env = {
            "TICKWELL_POSTGRES_URL": f"postgresql://{unavailable}/d",
            "TICKWELL_KAFKA_SERVERS": unavailable,
        }
        node = web_cluster.launch("relay", env).wait("/healthz")
        detail = node.api.get("/readyz").expect(503)["detail"]
        node.kill()
    assert "Postgres" in detail
    assert "Kafka" in detail


def test_past_the_nodes_files_the_longest_idle_connection_is_closed(web_cluster):
    node = web_cluster.start("commands", prefix=["sh", "-c", 'ulimit -n 160; exec "$@"', "sh"])
    with ExitStack() as stack:
        address = ("127.0.0.1", node.port)
        first, *_, last = (
            stack.enter_context(socket.create_connection(address, 30)) for _ in range(50)
        )
        with suppress(ConnectionResetError):
            assert first.recv(1) == b""
        last.sendall(b"GET /readyz HTTP/1.1\r\nHost: localhost\r\n\r\n")
        assert last.recv(12) == b"HTTP/1.1 200"
    node.kill()


def test_a_node_on_a_database_that_is_not_migrated_says_so(web_cluster, postgres_url):
    node = web_cluster.launch("commands", {"TICKWELL_POSTGRES_URL": postgres_url}).wait("/healthz")
    assert "tickwell migrate" in node.api.get("/readyz").expect(503)["detail"]
    node.kill()


def test_a_route_whose_role_the_node_lacks_says_so(web_cluster):
    node = web_cluster.start("queries", {"TICKWELL_POSTGRES_URL": None})
    problem = node.api.of("t").get("/jobs/a").expect(421)
    assert "the role commands" in problem["detail"]
    node.kill()


def test_the_operator_sees_the_clusters_status(node):
    assert node.api.get("/v1/status").expect(200)


def test_the_routes_import_no_stores_driver():
    code = "import sys, infra.web.server; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert {"psycopg", "clickhouse_connect", "kafka", "jwt", "apispec"}.isdisjoint(modules)
