"""A worker with an async handler, inside the program's own event loop.

python examples/async_worker.py
"""

import asyncio
import logging
import signal

from tickwell_client import Client, LeasedRun, Worker


async def make_report(run: LeasedRun) -> str:
    regions = run.payload["regions"]
    # Cancelling the run cancels this task.
    await asyncio.gather(*(asyncio.sleep(0.1) for _ in regions))  # your work goes here
    return f"reported on {len(regions)} regions"


async def main() -> None:
    worker = Worker(Client(), "reports", make_report, concurrency=100)
    # Signals are this program's to handle. Ctrl-C cancels this task, which drains too.
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, worker.stop)
    await worker.run_async()


if __name__ == "__main__":
    logging.basicConfig(level=logging.INFO)
    asyncio.run(main())
