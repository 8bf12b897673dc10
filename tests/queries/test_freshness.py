from concurrent.futures import ThreadPoolExecutor

from domain.times import HOUR, format_instant
from projections.batch import Batch, Checkpoint
from queries.freshness import freshness
from tests.support.history import History, a_job, batch_of, finished, now


def test_as_of_is_the_least_over_every_cell_and_partition(stores):
    with History.fresh(stores) as history:

        def after(cell, as_of, partition, partitions=2, cells=("main", "eu")):
            history.projector.write(
                Batch(checkpoints=[Checkpoint(cell, as_of, cells, partition, partitions)])
            )
            return freshness(history.projector.clickhouse)[0]

        assert [after("main", 10, 0), after("main", 11, 1)] == [0, 0], "eu has not spoken"
        assert [after("eu", 12, 0), after("eu", 9, 1)] == [0, 9]
        assert [after("eu", 13, 1), after("main", 5, 0)] == [10, 10], "a replay takes nothing back"
        assert after("main", 14, 0, partitions=1) == 12, "Kafka is no longer used"
        assert after("main", HOUR, 0, partitions=1, cells=("main",)) == HOUR, "eu is gone"


def test_fresh_and_a_new_id_wait_for_the_projector_and_give_up(history, api, tenant, wait_until):
    began = now()
    run = finished(a_job(tenant), began)
    with ThreadPoolExecutor() as threads:
        asked = [
            threads.submit(api.get, "/runs", fresh=True),
            threads.submit(api.get, f"/runs/{run.id}"),
        ]
        api.get("/runs").expect(200)

        def answered():
            batch = batch_of(run)
            batch.checkpoints.append(Checkpoint("main", now(), ("main",)))
            history.projector.write(batch)
            return all(each.done() for each in asked)

        wait_until(answered)
    listed, got = (each.result().expect(200) for each in asked)
    assert listed["as_of"] >= format_instant(began)
    assert listed["items"][0]["id"] == got["id"] == run.id

    refused = api.get("/runs", fresh=True, once=True)
    assert (refused.status, refused.headers["Retry-After"]) == (503, "1")
