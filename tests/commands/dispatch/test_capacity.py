from commands.dispatch.capacity import Capacity
from domain.job.target import HttpTarget
from tests.infra.targets.rig import dispatch


def test_a_requests_url_and_headers_count_like_its_payload():
    target = HttpTarget("https://example.com/" + "p" * 3072, headers={"Large": "v" * 15 * 1024})
    capacity, large = Capacity(100), dispatch(target, payload=b"1" * 2048)
    capacity.take(large)
    assert capacity.left == 100 - 21
    capacity.free(large)
    assert capacity.left == 100
