from commands.runs.outcomes import Ended
from domain.run.token import split_token
from infra.routing.workers import _record, _record_shared
from tests.support.stepped import SUCCEEDED, SteppedCell, after


def test_a_tenants_late_reports_cost_a_shared_batch_no_query_each(postgres_url, monkeypatch):
    with SteppedCell(postgres_url) as cell:
        cell.reset().put(after(1))
        [attempt] = cell.work(2)
        reports = [Ended(split_token(attempt.token), SUCCEEDED, "acme")] * 20
        read, history = [], cell.store.history
        monkeypatch.setattr(cell.store, "history", lambda id: read.append(id) or history(id))
        assert _record_shared(cell.store, reports) == ["stale"] * 20
        assert read == []
        assert _record(cell.store, reports) == ["recorded"] * 20
        assert read
