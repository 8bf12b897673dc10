"""A webhook receiver that checks the signature and does each run's work once.

pip install standardwebhooks
SIGNING_SECRET=whsec_… python examples/receiver.py 8000 work.db
"""

import os
import sqlite3
import sys
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from standardwebhooks import Webhook, WebhookVerificationError

LARGEST_PAYLOAD = 256 * 1024
SCHEMA = """
    CREATE TABLE IF NOT EXISTS seen_runs (run_id TEXT PRIMARY KEY);
    CREATE TABLE IF NOT EXISTS reports (payload BLOB);
"""


def work_once(database: str, run_id: str, payload: bytes) -> bool:
    # One transaction: a crash keeps both the note and the work, or neither. A repeat that
    # arrives meanwhile waits for it, and then finds the note.
    with closing(sqlite3.connect(database)) as db, db:
        note = db.execute("INSERT INTO seen_runs VALUES (?) ON CONFLICT DO NOTHING", [run_id])
        if note.rowcount:
            db.execute("INSERT INTO reports VALUES (?)", [payload])  # your work goes here
        return bool(note.rowcount)


def serve(port: int, database: str, webhook: Webhook) -> None:
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            length = int(self.headers.get("Content-Length", 0))
            if not 0 <= length <= LARGEST_PAYLOAD:
                return self.answer(413, "too large")
            payload = self.rfile.read(length)
            try:
                webhook.verify(payload, dict(self.headers), json_parse=False)
            except WebhookVerificationError:
                return self.answer(401, "bad signature")
            # `webhook-id` is the run id, and the signature covers it.
            fresh = work_once(database, self.headers["webhook-id"], payload)
            return self.answer(200, "done" if fresh else "done before")

        def answer(self, status: int, text: str) -> None:
            self.send_response(status)
            self.end_headers()
            self.wfile.write(text.encode())

    with closing(sqlite3.connect(database)) as db:
        db.executescript(SCHEMA)
    with ThreadingHTTPServer(("127.0.0.1", port), Handler) as server:
        print(f"http://127.0.0.1:{server.server_port}", flush=True)
        server.serve_forever()


if __name__ == "__main__":
    serve(int(sys.argv[1]), sys.argv[2], Webhook(os.environ["SIGNING_SECRET"]))
