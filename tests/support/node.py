"""Real `tickwell serve` nodes, and the stores that a cluster of them shares."""

from contextlib import ExitStack, suppress
from http.client import HTTPException

from infra.local.ports import free_port
from tests.support.api import Api
from tests.support.command import TICKWELL, Running, tickwell
from tests.support.stores import fresh_name

_NODE_ENV = {"TICKWELL_ALLOWED_NETWORKS": "127.0.0.0/8", "TICKWELL_PROCESSES": "1"}


class Node(Running):
    def __init__(self, folder, env, roles=None, prefix=()):
        """`roles` is written as for --roles; `prefix` is a wrapping command, such as faketime."""
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.api = Api(self.port)
        command = [*prefix, TICKWELL, "serve", "--port", self.port]
        command += ["--roles", roles] if roles else []
        # A killed node cannot remove its temporary folder, so it gets one that pytest removes.
        env = {**_NODE_ENV, "TMPDIR": folder, **env}
        super().__init__(command, folder / f"node-{self.port}.log", env)

    def start(self):
        """Also starts it again, on the same port, after `stop` or `kill`."""
        return self.launch().wait()

    def wait(self, path="/readyz"):
        def answers():
            with suppress(OSError, HTTPException):
                return self.api.get(path, timeout=10).status == 200

        self.wait_until(answers)
        return self


class Cluster(ExitStack):
    """Migrated stores, as `env` names them, and nodes on them that are killed at the end."""

    def __init__(self, folder, env):
        super().__init__()
        self.folder, self.env, self.nodes = folder, dict(env), []

    @classmethod
    def fresh(cls, stores, folder, kafka=False, env=None):
        """On new databases, and with `kafka` new topics, of the session's servers."""
        with ExitStack() as made:
            fresh = {
                "TICKWELL_POSTGRES_URL": made.enter_context(stores.postgres_database()),
                "TICKWELL_CLICKHOUSE_URL": made.enter_context(stores.clickhouse_database()),
                "TICKWELL_KAFKA_SERVERS": stores.kafka_servers if kafka else None,
                "TICKWELL_KAFKA_PREFIX": fresh_name(),
            }
            cluster = cls(folder, {**fresh, **(env or {})}).migrate()
            cluster.push(made.pop_all())
        return cluster

    def migrate(self):
        result = tickwell("migrate", env=self.env)
        assert result.returncode == 0, result.stderr
        return self

    def launch(self, roles=None, env=None, prefix=()):
        """A node that may not answer yet. In `env`, None unsets a setting."""
        node = Node(self.folder, {**self.env, **(env or {})}, roles, prefix)
        self.nodes.append(node)
        return self.enter_context(node)

    def start(self, roles=None, env=None, prefix=()):
        """A node that is ready."""
        return self.launch(roles, env, prefix).wait()
