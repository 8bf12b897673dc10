import asyncio

from commands.fairness.batcher import Batcher
from commands.jobs import job_writes
from commands.requests import JobWrite
from domain.job.definition import Definition
from tests.support.stepped import HOOK, every


def batches_of(requests):
    batches = []

    async def work(items):
        batches.append(items)
        return items

    async def scenario():
        batcher = Batcher(work)
        await asyncio.gather(*(batcher.submit(who, [who], **more) for who, more in requests))

    asyncio.run(scenario())
    return ["".join(batch) for batch in batches]


def test_a_batch_is_bounded_in_bytes_and_has_capacity_for_another_tenant():
    assert batches_of([("a", {"size": 1 << 20})] * 5 + [("b", {})]) == ["aba", "aa", "a"]


def test_edits_of_one_job_go_in_separate_batches():
    assert batches_of([("a", {"subjects": {"job"}})] * 3 + [("b", {})]) == ["ab", "a", "a"]


def test_a_request_is_cut_by_count_by_bytes_and_at_each_repeat():
    def sizes(ids, payload=b"1"):
        writes = [JobWrite("acme", str(id), Definition(every(9), HOOK), payload) for id in ids]
        return [len(portion) for portion in job_writes.portions(writes)]

    assert sizes(range(600)) == [250, 250, 100]
    assert sizes(range(9), b"1" * 256 * 1024) == [4, 4, 1]
    assert sizes("abaa") == [2, 1, 1]
