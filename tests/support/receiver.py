"""An HTTP target on loopback that records what it gets and answers as it is told."""

import json
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support.waiting import wait_until


@dataclass(frozen=True)
class Received:
    method: str
    path: str
    headers: Message  # names in any letter case
    body: bytes
    at: float  # ms since the epoch

    @property
    def json(self):
        return json.loads(self.body)


@dataclass(frozen=True)
class Answer:
    status: int | None = 200  # None hangs up instead
    body: bytes = b""
    headers: dict = field(default_factory=dict)
    after: threading.Event | None = None  # held back until this is set


class Receiver(ThreadingHTTPServer):
    request_queue_size = 4096

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests = []
        self._answers = [Answer()]
        self._lock = threading.Lock()
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def answer(self, *answers):
        """One for each request to come; the last repeats.

        Each is a status, an `Answer`, or a function from the `Received` to either.
        """
        with self._lock:
            self._answers = list(answers)

    def wait_for(self, count=1, timeout=60):
        """All requests so far, once there are that many."""
        wait_until(lambda: len(self.requests) >= count, timeout, f"{count} request(s)")
        return list(self.requests)

    def record(self, received):
        with self._lock:
            self.requests.append(received)
            answer = self._answers.pop(0) if len(self._answers) > 1 else self._answers[0]
        answer = answer(received) if callable(answer) else answer
        return answer if isinstance(answer, Answer) else Answer(answer)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(ConnectionError):  # a sender that was killed, or gave up
            super().handle()

    def receive(self):
        at = time.time() * 1000
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        answer = self.server.record(Received(self.command, self.path, self.headers, body, at))
        if answer.after:
            answer.after.wait()
        if answer.status is None:
            self.close_connection = True
            return
        self.send_response(answer.status)
        for name, value in {"Content-Length": len(answer.body), **answer.headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(answer.body)

    do_GET = do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = receive

    def log_message(self, *_):
        pass
