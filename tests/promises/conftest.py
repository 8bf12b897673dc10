import pytest

from tests.support.waiting import wait_until


def _history(api, job="job"):
    answer = api.get(f"/jobs/{job}/runs", fresh=True, limit=1000)
    return answer.json["items"][::-1] if answer.status == 200 else []


@pytest.fixture
def finished_runs():
    """A job's history, oldest first, once the job has completed."""

    def read(api, job="job"):
        wait_until(lambda: api.get(f"/jobs/{job}").expect(200)["status"] == "completed", 120)
        return wait_until(lambda: _history(api, job), 120)

    return read


@pytest.fixture
def run_when():
    """A run with its attempts, once it has that status."""

    def read(api, run_id, status):
        def reached():
            answer = api.get(f"/runs/{run_id}", fresh=True)
            return answer.status == 200 and answer.json["status"] == status and answer.json

        return wait_until(reached, 120, f"a run to be {status}")

    return read
