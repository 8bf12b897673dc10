"""A bare HTTP client for a node's API, so that tests see statuses, headers and bytes as sent."""

import json as json_module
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
        return json_module.loads(self.body)

    def expect(self, status):
        """The JSON, if there is any, of an answer that must have this status."""
        assert self.status == status, f"expected {status}, got {self.status}: {self.body[:2000]}"
        return self.json if self.body else None


@dataclass(frozen=True)
class Api:
    port: int
    tenant: str | None = None
    headers: dict = field(default_factory=dict)

    def of(self, tenant, **headers):
        """A client whose paths are below /v1/tenants/{tenant}."""
        return replace(self, tenant=tenant, headers={**self.headers, **headers})

    def request(self, method, path, json=None, *, body=None, headers=None, timeout=90, **query):
        """Further keywords are the query: `api.get("/runs", fresh=True, limit=5)`."""
        if self.tenant:
            path = f"/v1/tenants/{self.tenant}{path}"
        if query:
            words = {k: str(v).lower() if isinstance(v, bool) else v for k, v in query.items()}
            path += "?" + urlencode(words, doseq=True)
        if json is not None:
            body = json_module.dumps(json).encode()
        with closing(HTTPConnection("127.0.0.1", self.port, timeout=timeout)) as connection:
            connection.request(method, path, body, {**self.headers, **(headers or {})})
            response = connection.getresponse()
            return Response(response.status, response.headers, response.read())

    get = partialmethod(request, "GET")
    post = partialmethod(request, "POST")
    put = partialmethod(request, "PUT")
    patch = partialmethod(request, "PATCH")
    delete = partialmethod(request, "DELETE")
