import pytest

from infra.targets.http.host import Host
from tests.infra.targets.rig import dispatch, until


@pytest.fixture
def idle_hosts(rig, monkeypatch):
    """Hosts open no connection, for as long as the sender lives."""
    monkeypatch.setattr(Host, "serve", lambda *_: 0)
    monkeypatch.setattr(Host, "warm", lambda *_: 0)
    yield
    rig.runner.run(rig.sender.close())


@pytest.mark.usefixtures("idle_hosts")
@pytest.mark.parametrize("step", ["serve", "warm"])
async def test_a_tenant_with_many_hosts_has_one_host_served_before_the_next_tenant(
    rig, monkeypatch, step
):
    ports = []
    monkeypatch.setattr(Host, step, lambda host, *_: ports.append(host._origin.port) or 0)
    starts_at = rig.notes.now()
    dispatches = [
        dispatch(f"http://127.0.0.1:{port}/", starts_at=starts_at, tenant=tenant)
        for port in range(1, 1001)
        for tenant in ["small" if port == 500 else "acme"]
    ]
    rig.sender.prepare(dispatches, rig.notes)
    rig.sender.dispatch([one.run_id for one in dispatches])
    assert len(ports) <= 256
    await until(lambda: len(ports) >= 2)
    assert ports[:2] == [1, 500]
