"""The faults. Each does its harm and then undoes it. Those of different lanes overlap."""

from contextlib import suppress
from time import sleep

import psycopg

from infra.settings import Settings
from tests.faults.rig import CELLS, LEASE_SECONDS, sql
from tests.support import event_topic
from tests.support.clock import clock_off_by
from tests.support.command import TICKWELL, Running, tickwell
from tests.support.waiting import wait_until

MOVED_TENANT = "mover"

_PLACEMENT = "SELECT cell FROM placements WHERE tenant = %s"
_STAGE = "SELECT stage FROM moves WHERE tenant = %s"


def kill_a_node(rig, random):
    node = random.choice(rig.nodes)
    node.kill()
    sleep(random.uniform(0, 1))
    node.launch().wait("/healthz")


def kill_one_process(rig, random):
    module = random.choice(["infra.node.dispatcher", "infra.node.duties", "infra.node.read_side"])
    for process in random.choice(rig.nodes).running(module):
        process.kill()


def freeze_a_node(rig, random):
    _freeze([random.choice(rig.nodes)], LEASE_SECONDS + random.uniform(0.2, 1.5))


def freeze_a_node_briefly(rig, random):
    """It wakes about when its lease runs out."""
    _freeze([random.choice(rig.nodes)], LEASE_SECONDS - random.uniform(0, 1))


def freeze_every_node(rig, random):
    """An outage, which misses occurrences."""
    _freeze(rig.nodes, LEASE_SECONDS + random.uniform(0.5, 1.5))


def restart_a_node_with_a_wrong_clock(rig, random):
    node = random.choice(rig.nodes)
    node.stop()
    node.env |= clock_off_by(random.choice([-1, 1]) * random.randrange(120, 600))
    node.launch().wait("/healthz")


def cut_connections(rig, random):
    for _ in range(8):
        for proxy in rig.proxies:
            proxy.cut()
        sleep(random.uniform(0.1, 0.6))


def lose_commit_replies(rig, random):
    for _ in range(12):
        for proxy in rig.proxies:
            proxy.lose_commits(most=3, delay=random.choice([0, 0.2]))
        sleep(0.3)
    for proxy in rig.proxies:
        proxy.trap = None


def restart_postgres(rig, random):
    _restart(random.choice(rig.cells), random)


def promote_the_standby(rig, random):
    rig.await_standby()
    # As a machine dies: all at once, with no process left to tell a client anything.
    rig.primary.freeze()
    rig.primary.kill()
    sleep(random.uniform(0, 2))
    sql(rig.standby.url, "SELECT pg_promote()")
    rig.primary = rig.standby


def restart_kafka(rig, random):
    _restart(rig.kafka, random)


def restart_clickhouse(rig, random):
    _restart(rig.clickhouse, random)


def lose_records_from_the_event_topic(rig, random):
    """While ClickHouse is away, so that no projector has written them."""
    settings = Settings.from_env({name: str(value) for name, value in rig.cluster.env.items()})
    rig.clickhouse.kill()
    sleep(random.uniform(1.5, 3))
    random.choice([event_topic.delete_records, event_topic.recreate])(settings)
    rig.clickhouse.start()


def move_a_tenant_and_kill_the_move(rig, random):
    """There and back."""
    for _ in CELLS:
        ((home,),) = wait_until(lambda: _ask(rig.primary, _PLACEMENT))
        arguments = ["tenants", "move", MOVED_TENANT, CELLS[1 - CELLS.index(home)]]
        with Running([TICKWELL, *arguments], rig.folder / "move.log", rig.cluster.env) as move:
            _await_stages(move, rig.cells[CELLS.index(home)], random.randint(1, 4))
            sleep(random.uniform(0, 0.05))
        sleep(random.choice([0, LEASE_SECONDS + 1]))  # long enough for the nodes to step in
        _finish_the_move(rig, arguments)


LANES = [
    [
        kill_a_node,
        kill_one_process,
        freeze_a_node,
        freeze_a_node_briefly,
        freeze_every_node,
        restart_a_node_with_a_wrong_clock,
    ],
    [cut_connections, lose_commit_replies, restart_postgres, promote_the_standby],
    [restart_kafka, restart_clickhouse, lose_records_from_the_event_topic],
    [move_a_tenant_and_kill_the_move],
]


def _freeze(nodes, seconds):
    for node in nodes:
        node.freeze()
    sleep(seconds)
    for node in nodes:
        node.thaw()


def _restart(server, random):
    random.choice([server.stop, server.kill])()
    sleep(random.uniform(0, 2))
    server.start()


def _ask(server, query):
    with suppress(psycopg.OperationalError):
        return sql(server.url, query, MOVED_TENANT)


def _await_stages(move, source, count):
    """Python's start takes longer than a small move does, and a kill in it would show nothing."""
    seen = set()
    with suppress(psycopg.OperationalError), psycopg.connect(source.url, autocommit=True) as cell:
        while move.process.poll() is None and len(seen) <= count:
            seen.add(cell.execute(_STAGE, [MOVED_TENANT]).fetchone())
            sleep(0.01)


def _finish_the_move(rig, arguments):
    """Another lane's fault may stop it too."""
    for _ in range(60):
        result = tickwell(*arguments, env=rig.cluster.env)
        assert "Traceback" not in result.stderr, result.stderr
        if result.returncode == 0:
            return
        sleep(1)
    raise AssertionError(f"the move does not finish: {result.stderr}")
