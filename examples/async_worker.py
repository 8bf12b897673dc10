"""A worker with an async handler, inside the program's own event loop.

python examples/async_worker.py
"""

import asyncio
import logging

from tickwell_client import Client, LeasedRun, Worker


async def make_report(run: LeasedRun) -> str:
    regions = run.payload["regions"]
    # Cancelling the run cancels this task.
    await asyncio.gather(*(asyncio.sleep(0.1) for _ in regions))  # your work goes here
    return f"reported on {len(regions)} regions"


async def main() -> None:
    await Worker(Client(), "reports", make_report, concurrency=100).run_async()


if __name__ == "__main__":
    logging.basicConfig(level=logging.INFO)
    asyncio.run(main())
