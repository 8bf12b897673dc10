"""Calls the API as a careful program does: on any node, again and again until it has an answer."""

import random
import time
from contextlib import suppress
from http.client import HTTPException

_PATIENCE_SECONDS = 180


class Caller:
    def __init__(self, nodes, tenant, surprises):
        self._nodes, self._tenant, self._surprises = nodes, tenant, surprises

    def __call__(self, method, path, body=None, *, expect, headers=None, timeout=2.5, **query):
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while time.monotonic() < deadline:
            api = random.choice(self._nodes).api.of(self._tenant)
            with suppress(OSError, HTTPException):
                answer = api.request(method, path, body, headers=headers, timeout=timeout, **query)
                if answer.status in expect:
                    return answer
                if answer.status not in (429, 503):
                    said = f"{method} {path} of {self._tenant}: {answer.status} {answer.body[:300]}"
                    assert answer.status >= 500, said
                    self._surprises.append(said)
            timeout += 0.25
            time.sleep(0.1)
        raise AssertionError(f"no node answers {method} {path} of {self._tenant}")
