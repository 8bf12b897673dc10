import socket
import time
from typing import get_args
from unittest.mock import Mock

import pytest

from domain.job.target import HttpTarget, TargetType
from domain.run.attempt import Result
from infra.targets import calls
from infra.targets.target_sender import Call
from tests.infra.targets.rig import OK, Notes, dispatch, until


def test_every_type_of_target_but_the_queue_has_a_sender(rig):
    assert set(rig.sender.by_type) == set(get_args(TargetType)) - {"queue"}


async def test_preparing_connects_but_only_a_dispatch_sends(rig):
    server = await rig.serve()
    kept, dropped = dispatch(server.url + "/kept"), dispatch(server.url + "/dropped")
    rig.sender.prepare([kept, dropped], rig.notes)
    await until(lambda: server.accepted >= 2)
    assert server.paths == []
    rig.sender.drop(dropped.run_id)
    rig.sender.dispatch([dropped.run_id, kept.run_id, kept.run_id, "unknown"])
    await rig.results([kept.run_id])
    await until(lambda: not server.open)
    assert (server.paths, rig.notes.reports) == (["/kept"], [kept.run_id])


async def test_a_connection_closed_before_the_loop_has_noticed_is_not_used(rig):
    server = await rig.serve()
    await rig.call(server.url)
    for transport in server.open:
        with socket.fromfd(transport.get_extra_info("socket").fileno(), 0, 0) as twin:
            twin.shutdown(socket.SHUT_RDWR)
    assert (await rig.call(server.url)).outcome == "succeeded"


async def test_a_timeout_closes_the_connection_and_its_outcome_is_unknown(rig):
    server = await rig.serve(None)
    result = await rig.call(server.url, timeout=1000)
    assert result == Result("timed_out", "no answer within 1 s", unknown=True)
    await until(lambda: not server.open)


async def test_a_timeout_before_anything_is_written_has_a_known_outcome(rig):
    result = await rig.call(rig.silent_url(), timeout=200)
    assert result == Result("timed_out", "no connection within 0.2 s")


async def test_cancel_ends_an_attempt_in_any_state(rig):
    rig.configure(slots=2)
    server = await rig.serve(None)
    (connecting,) = rig.dispatch(server.url + "/connecting")
    rig.sender.cancel(connecting)
    written, waiting = rig.dispatch(server.url, 2)
    await until(lambda: server.paths)
    assert rig.sender.backlog() == {"acme": 1}
    for run_id in (waiting, written, written):
        rig.sender.cancel(run_id)
    assert await rig.results([connecting, waiting, written]) == [Result("cancelled")] * 3
    await until(lambda: not server.open)
    assert (server.paths, rig.sender.backlog()) == (["/"], {})


async def test_nothing_is_written_once_the_lease_is_in_doubt(rig):
    def answer(transport, _):
        rig.notes.leased = len(server.paths) < 3
        transport.write(OK)

    rig.configure(slots=2)
    server = await rig.serve(answer)
    run_ids = rig.dispatch(server.url, 6)
    await until(lambda: len(rig.notes.reports) == 6)
    assert (len(server.paths), rig.notes.relinquished) == (3, run_ids[3:])


async def test_an_attempt_whose_run_has_expired_is_relinquished(rig):
    server, now = await rig.serve(), rig.notes.now()
    expired = rig.dispatch(server.url + "/expired", start_by=now - 1)
    await rig.call(server.url, start_by=now + 600_000)
    await until(lambda: rig.notes.relinquished == expired)
    assert server.paths == ["/"]


async def test_a_drain_relinquishes_what_is_not_written_and_lets_the_rest_end(rig):
    rig.configure(slots=2)
    server = await rig.serve(None)
    written, *waiting = rig.dispatch(server.url, 3)
    other_cell = Notes()
    rig.dispatch(server.url, listener=other_cell)
    await until(lambda: server.paths)
    rig.sender.relinquish(rig.notes)
    assert (rig.notes.relinquished, other_cell.reports) == (waiting, [])
    for transport in server.open:
        transport.write(OK)
    assert (await rig.results([written]))[0].outcome == "succeeded"


async def test_a_lost_lease_closes_its_own_attempts_and_reports_none(rig):
    lost, kept, lost_cell = await rig.serve(None), await rig.serve(None), Notes()
    rig.dispatch(lost.url, 3, listener=lost_cell)
    run_ids = rig.dispatch(kept.url)
    await until(lambda: len(lost.paths) == 3 and kept.paths)
    rig.dispatch(lost.url, 50, listener=lost_cell)
    rig.sender.abort(lost_cell)
    await until(lambda: not lost.open)
    for transport in kept.open:
        transport.write(OK)
    assert (await rig.results(run_ids))[0].outcome == "succeeded"
    assert (len(lost.paths), lost_cell.reports, rig.sender.backlog()) == (3, [], {})


async def test_an_attempt_that_finds_no_slot_in_time_is_relinquished(rig, monkeypatch):
    monkeypatch.setattr(calls, "MAX_WAIT", 0.1)
    rig.configure(slots=2)
    _, *waiting = rig.dispatch((await rig.serve(None)).url, 3)
    await until(lambda: len(rig.notes.relinquished) == 2)
    assert (rig.notes.relinquished, rig.sender.backlog()) == (waiting, {})


@pytest.mark.parametrize(("ended", "periods"), [(1, 1), (2, 2)])
def test_an_attempt_waits_twice_as_long_while_others_end_fast_enough(ended, periods):
    book, notes, sender = calls.Calls(), Notes(), Mock()
    dispatched = [Call(dispatch("http://hook.test"), notes, sender) for _ in range(4)]
    book.by_run = {call.dispatch.run_id: call for call in dispatched}
    book.dispatch(dispatched)
    for call in dispatched[:ended]:
        book.end(call, Result("succeeded"))
    now = time.monotonic()
    for _ in range(periods):
        assert notes.relinquished == []
        now += calls.MAX_WAIT
        book.enforce_deadlines(now)
    assert len(notes.relinquished) == 4 - ended


async def test_an_attempt_that_cannot_be_built_fails_alone_and_only_when_dispatched(rig):
    server = await rig.serve()
    bad = dispatch(HttpTarget(server.url, headers={"Content-Type": "text/csv"}))
    unsigned, good = dispatch(server.url, signing_secrets=("whsec_é",)), dispatch(server.url)
    rig.sender.prepare([bad, unsigned, good], rig.notes)
    assert rig.notes.reports == []
    run_ids = [bad.run_id, unsigned.run_id, good.run_id]
    rig.sender.dispatch(run_ids)
    outcomes = [result.outcome for result in await rig.results(run_ids)]
    assert outcomes == ["failed", "failed", "succeeded"]


async def test_a_listener_that_raises_stops_no_other_attempt(rig):
    server, broken = await rig.serve(), Notes()
    broken.ended = None
    rig.configure(slots=2)
    rig.dispatch(server.url, 3, listener=broken)
    assert (await rig.call(server.url)).outcome == "succeeded"
