import threading
from contextlib import ExitStack

import pytest

from tickwell_client import Client, Worker


@pytest.fixture
def client(node, api, tenant):
    with Client(node.url, tenant=tenant, token="", retry_seconds=60) as client:
        yield client


@pytest.fixture
def start_worker(client):
    """Gives the worker, on the queue "q", and its thread."""
    with ExitStack() as stack:

        def start(handler, client=client, **options):
            worker = Worker(client, "q", handler, **{"drain_seconds": 0, **options})
            thread = threading.Thread(target=worker.run, daemon=True)
            thread.start()
            stack.callback(thread.join, 60)
            stack.callback(worker.stop)
            return worker, thread

        yield start
