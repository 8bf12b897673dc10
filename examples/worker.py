"""A worker with a plain handler. Ctrl-C or SIGTERM lets it finish what it has.

python examples/worker.py
"""

import logging
import time

from tickwell_client import Client, LeasedRun, RunFailed, Worker


def make_report(run: LeasedRun) -> str:
    regions = run.payload["regions"]
    if not regions:
        raise RunFailed("there are no regions to report on", retry=False)
    for _ in regions:
        run.raise_if_cancelled()
        time.sleep(0.1)  # your work goes here
    return f"reported on {len(regions)} regions"


if __name__ == "__main__":
    logging.basicConfig(level=logging.INFO)
    Worker(Client(), "reports", make_report, concurrency=4).run()
