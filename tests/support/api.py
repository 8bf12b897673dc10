"""A bare HTTP client for a node's API, so that tests see statuses, headers and bytes as sent."""

import json as json_module
import time
from contextlib import closing
from dataclasses import dataclass, field, replace
from email.message import Message
from functools import partialmethod
from http.client import HTTPConnection
from urllib.parse import urlencode


@dataclass(frozen=True)
class Response:
    status: int
    headers: Message = field(repr=False)
    body: bytes

    @property
    def json(self):
        """The body of a successful response. An error fails the test, and shows its problem."""
        assert self.status < 400, f"expected success, got {self.status}: {self.body[:2000]}"
        return self.json_or_problem

    @property
    def json_or_problem(self):
        return json_module.loads(self.body)

    def expect(self, status):
        """Asserts that the response has this status, and returns its JSON if it has a body."""
        assert self.status == status, f"expected {status}, got {self.status}: {self.body[:2000]}"
        return self.json_or_problem if self.body else None


@dataclass(frozen=True)
class Api:
    port: int
    tenant: str | None = None
    headers: dict = field(default_factory=dict)

    def of(self, tenant, **headers):
        """Returns a client whose paths are below /v1/tenants/{tenant}."""
        return replace(self, tenant=tenant, headers={**self.headers, **headers})

    def request(
        self, method, path, json=None, *, body=None, headers=None, timeout=90, once=False, **query
    ):
        """Sends a request. Further keywords are the query: `api.get("/runs", limit=5)`.

        A query that waits for history gets 503 while that lags by five seconds, as it can on a busy
        machine, where the read side has the lowest CPU priority. So that query is sent again, for
        up to `timeout` seconds, unless `once` is true.
        """
        if self.tenant:
            path = f"/v1/tenants/{self.tenant}{path}"
        if query:
            words = {k: str(v).lower() if isinstance(v, bool) else v for k, v in query.items()}
            path += "?" + urlencode(words, doseq=True)
        if json is not None:
            body = json_module.dumps(json).encode()
        retry_until = time.monotonic() + (0 if once else timeout)
        while True:
            response = self._send(method, path, body, headers or {}, timeout)
            waits = query.get("fresh") or b"history is complete only up to" in response.body
            if not (waits and response.status in (429, 503)) or time.monotonic() >= retry_until:
                return response
            time.sleep(int(response.headers["Retry-After"]))

    def _send(self, method, path, body, headers, timeout):
        with closing(HTTPConnection("127.0.0.1", self.port, timeout=timeout)) as connection:
            connection.request(method, path, body, {**self.headers, **headers})
            response = connection.getresponse()
            return Response(response.status, response.headers, response.read())

    get = partialmethod(request, "GET")
    post = partialmethod(request, "POST")
    put = partialmethod(request, "PUT")
    patch = partialmethod(request, "PATCH")
    delete = partialmethod(request, "DELETE")
