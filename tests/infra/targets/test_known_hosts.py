import pytest

from domain.job.http_rules import Origin
from infra.targets.http import known_hosts


@pytest.fixture
def known(monkeypatch):
    monkeypatch.setattr(known_hosts, "_MAX_ENTRIES", 10)
    return known_hosts.KnownHosts()


def origin(number):
    return Origin("https", f"hook-{number}.test", 443)


def call(known, tenant, numbers):
    for number in numbers:
        known.note_use(tenant, origin(number))
        known.traits(origin(number)).note_response_time(2)


def remembered(known):
    return [number for number in range(1000) if known.traits(origin(number)).response_time]


def test_a_tenant_with_many_hosts_evicts_only_its_own_least_recently_used(known):
    call(known, "small", [0, 1, 2])
    call(known, "greedy", [*range(3, 999), 992, 999])
    assert remembered(known) == [0, 1, 2, 992, 994, 995, 996, 997, 998, 999]


def test_a_host_stays_known_while_any_of_its_tenants_has_an_entry(known):
    call(known, "greedy", [0])
    call(known, "small", [0])
    call(known, "greedy", range(1, 1000))
    assert remembered(known) == [0, *range(991, 1000)]


def test_among_tenants_with_equally_many_hosts_the_least_recent_is_evicted(known):
    for number in [*range(10), 0, 10, 11]:
        call(known, f"t{number}", [number])
    assert remembered(known) == [0, *range(3, 12)]
