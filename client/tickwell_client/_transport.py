"""One request, sent to one node after another until one serves it."""

import random
import time
from collections.abc import Callable, Mapping, Sequence
from datetime import datetime
from http.client import HTTPException
from itertools import count
from typing import Any, TypeVar
from urllib.parse import urlencode

import msgspec

from tickwell_client._connections import Connections, PollCanceller
from tickwell_client._errors import ApiError, NotFound, TickwellError, Unavailable

T = TypeVar("T")

_ROLE_MISSING = 421
_TOO_BUSY = 429
_NOT_ACTED_ON = (_ROLE_MISSING, _TOO_BUSY)
_OUTCOME_UNKNOWN = (502, 503, 504)


class _FieldError(msgspec.Struct):
    field: str
    message: str


class _Problem(msgspec.Struct):
    detail: str
    type: str = "about:blank"
    errors: list[_FieldError] = []


class _NodeError(Exception):
    def __init__(
        self, reason: str, *, may_have_acted: bool, status: int = 0, wait: int = 0
    ) -> None:
        super().__init__(reason)
        self.may_have_acted, self.status, self.wait = may_have_acted, status, wait


class Transport:
    def __init__(
        self, urls: Sequence[str], token: Callable[[], str], timeout: float, retry_seconds: float
    ) -> None:
        if not urls:
            raise ValueError("there is no node's URL; give one like http://localhost:8420")
        self._nodes = [Connections(url) for url in urls]
        self._token, self._timeout, self._retry_seconds = token, timeout, retry_seconds
        self._preferred = 0

    def close(self) -> None:
        for node in self._nodes:
            node.close()

    def request(
        self,
        method: str,
        path: str,
        response_type: type[T],
        body: object = None,
        query: Mapping[str, object] | None = None,
        headers: Mapping[str, str] | None = None,
        *,
        repeatable: bool = True,
        timeout: float | None = None,
        retry_seconds: float | None = None,
        canceller: PollCanceller | None = None,
    ) -> T:
        """What is not `repeatable` goes again only if no node can have acted on it."""
        arguments = (method, path + _query_string(query or {}), _encoded(body), headers or {})
        retry_for = self._retry_seconds if retry_seconds is None else retry_seconds
        began = time.monotonic()
        for rounds in count():
            failures: dict[str, _NodeError] = {}
            first = self._preferred
            for node in self._nodes[first:] + self._nodes[:first]:
                try:
                    text = self._send(
                        node, *arguments, timeout or self._timeout, repeatable, canceller
                    )
                except _NodeError as failure:
                    if failure.may_have_acted and not repeatable:
                        raise Unavailable(
                            f"{node.url}: {failure};"
                            " check whether it took effect before you repeat it"
                        ) from None
                    failures[node.url] = failure
                    if canceller and canceller.is_cancelled:
                        break
                else:
                    self._preferred = self._nodes.index(node)
                    return _decoded(text, response_type, node.url)
            backoff = min(0.1 * 2 ** min(rounds, 5), 2) * random.uniform(0.5, 1)
            wait = max(backoff, min(failure.wait for failure in failures.values()))
            no_node_has_role = all(failure.status == _ROLE_MISSING for failure in failures.values())
            if retry_for and any(failure.status == _TOO_BUSY for failure in failures.values()):
                # A node may keep a request waiting for all of `retry_seconds` before it says 429.
                retry_for = max(retry_for, self._timeout)
            if no_node_has_role or time.monotonic() + wait > began + retry_for:
                break
            time.sleep(wait)
        raise Unavailable("; ".join(f"{url}: {failure}" for url, failure in failures.items()))

    def _send(
        self,
        node: Connections,
        method: str,
        target: str,
        body: bytes | None,
        headers: Mapping[str, str],
        timeout: float,
        reuse: bool,
        canceller: PollCanceller | None,
    ) -> bytes:
        headers = {"Content-Type": "application/json", **self._authorization(), **headers}
        try:
            connection = node.take(timeout, reuse=reuse)
        except (OSError, HTTPException, UnicodeError) as error:
            raise _NodeError(f"cannot connect ({_cause(error)})", may_have_acted=False) from None
        try:
            connection.request(method, node.prefix + target, body, headers)
            if canceller:
                canceller.watch(connection)
            response = connection.getresponse()
            text = response.read()
        except BaseException as error:
            connection.close()
            if isinstance(error, OSError | HTTPException):
                raise _NodeError(f"no answer ({_cause(error)})", may_have_acted=True) from None
            raise
        finally:
            if canceller:
                canceller.watch(None)
        if not reuse or (canceller and canceller.is_cancelled):
            connection.close()
        node.release(connection)
        if response.status < 300:
            return text
        raise _error_for(response.status, text, response.getheader("Retry-After", ""))

    def _authorization(self) -> dict[str, str]:
        token = self._token().strip()
        if not (token.isascii() and token.isprintable()):
            # http.client's own refusal would quote it.
            raise TickwellError("the token has a line break or a stray character; copy it again")
        return {"Authorization": f"Bearer {token}"} if token else {}


def _error_for(status: int, text: bytes, retry_after: str) -> Exception:
    try:
        problem = msgspec.json.decode(text, type=_Problem)
    except (msgspec.DecodeError, UnicodeDecodeError):
        problem = _Problem(f"HTTP {status}, and not in Tickwell's words; check the node's URL")
    if status in _NOT_ACTED_ON + _OUTCOME_UNKNOWN:
        wait = int(retry_after) if retry_after.isdecimal() else 0
        unknown = status in _OUTCOME_UNKNOWN
        return _NodeError(problem.detail, may_have_acted=unknown, status=status, wait=wait)
    kind = NotFound if problem.type.endswith(":not-found") else ApiError
    errors = {each.field: each.message for each in problem.errors}
    return kind(problem.detail, status, problem.type, errors)


def _encoded(body: object) -> bytes | None:
    return None if body is None else msgspec.json.encode(body, enc_hook=_plain)


def _plain(value: object) -> object:
    if isinstance(value, Mapping):
        return dict(value)
    raise TypeError(f"a {type(value).__name__} cannot be written as JSON")


def _decoded(text: bytes, response_type: type[T], url: str) -> T:
    try:
        return msgspec.json.decode(text or b"null", type=response_type)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise TickwellError(f"{url} does not answer as Tickwell does ({error})") from None


def _query_string(query: Mapping[str, object]) -> str:
    def as_text(value: Any) -> Any:
        if isinstance(value, datetime):
            return value.isoformat()
        return "true" if value is True else value

    given = {name: as_text(v) for name, v in query.items() if v is not None and v is not False}
    return "?" + urlencode(given, doseq=True) if given else ""


def _cause(error: BaseException) -> str:
    return getattr(error, "strerror", None) or str(error) or type(error).__name__
