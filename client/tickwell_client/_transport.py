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

from tickwell_client._connections import Connections, HangUp
from tickwell_client._errors import ApiError, NotFound, TickwellError, Unavailable

T = TypeVar("T")

_ROLE_MISSING = 421
_TOO_BUSY = 429
_TURNED_AWAY = (_ROLE_MISSING, _TOO_BUSY)
_OUTCOME_UNKNOWN = (502, 503, 504)


class _Fault(msgspec.Struct):
    field: str
    message: str


class _Problem(msgspec.Struct):
    detail: str
    type: str = "about:blank"
    errors: list[_Fault] = []


class _Miss(Exception):
    def __init__(self, why: str, *, may_have_acted: bool, status: int = 0, wait: int = 0) -> None:
        super().__init__(why)
        self.may_have_acted, self.status, self.wait = may_have_acted, status, wait


class Transport:
    def __init__(
        self, urls: Sequence[str], token: Callable[[], str], timeout: float, retry_seconds: float
    ) -> None:
        if not urls:
            raise ValueError("there is no node's URL; give one like http://localhost:8420")
        self._nodes = [Connections(url) for url in urls]
        self._token, self._timeout, self._retry_seconds = token, timeout, retry_seconds
        self._favourite = 0

    def close(self) -> None:
        for node in self._nodes:
            node.close()

    def call(
        self,
        method: str,
        path: str,
        answer: type[T],
        body: object = None,
        query: Mapping[str, object] | None = None,
        headers: Mapping[str, str] | None = None,
        *,
        repeatable: bool = True,
        timeout: float | None = None,
        retry_seconds: float | None = None,
        hang_up: HangUp | None = None,
    ) -> T:
        """What is not `repeatable` goes again only if no node can have acted on it."""
        request = (method, path + _query_string(query or {}), _encoded(body), headers or {})
        patience = self._retry_seconds if retry_seconds is None else retry_seconds
        began = time.monotonic()
        for rounds in count():
            misses: dict[str, _Miss] = {}
            first = self._favourite
            for node in self._nodes[first:] + self._nodes[:first]:
                try:
                    text = self._send(node, *request, timeout or self._timeout, repeatable, hang_up)
                except _Miss as miss:
                    if miss.may_have_acted and not repeatable:
                        raise Unavailable(
                            f"{node.url}: {miss}; check whether it took effect before you repeat it"
                        ) from None
                    misses[node.url] = miss
                    if hang_up and hang_up.requested:
                        break
                else:
                    self._favourite = self._nodes.index(node)
                    return _decoded(text, answer, node.url)
            backoff = min(0.1 * 2 ** min(rounds, 5), 2) * random.uniform(0.5, 1)
            wait = max(backoff, min(miss.wait for miss in misses.values()))
            hopeless = all(miss.status == _ROLE_MISSING for miss in misses.values())
            if patience and any(miss.status == _TOO_BUSY for miss in misses.values()):
                # A node may keep a request waiting for all of `retry_seconds` before it says 429.
                patience = max(patience, self._timeout)
            if hopeless or time.monotonic() + wait > began + patience:
                break
            time.sleep(wait)
        raise Unavailable("; ".join(f"{url}: {miss}" for url, miss in misses.items()))

    def _send(
        self,
        node: Connections,
        method: str,
        target: str,
        body: bytes | None,
        headers: Mapping[str, str],
        timeout: float,
        reuse: bool,
        hang_up: HangUp | None,
    ) -> bytes:
        headers = {"Content-Type": "application/json", **self._authorization(), **headers}
        try:
            connection = node.take(timeout, reuse=reuse)
        except (OSError, HTTPException, UnicodeError) as error:
            raise _Miss(f"cannot connect ({_cause(error)})", may_have_acted=False) from None
        try:
            connection.request(method, node.prefix + target, body, headers)
            if hang_up:
                hang_up.watch(connection.sock)
            response = connection.getresponse()
            text = response.read()
        except BaseException as error:
            connection.close()
            if isinstance(error, OSError | HTTPException):
                raise _Miss(f"no answer ({_cause(error)})", may_have_acted=True) from None
            raise
        finally:
            if hang_up:
                hang_up.watch(None)
        if not reuse or (hang_up and hang_up.requested):
            connection.close()
        node.give_back(connection)
        if response.status < 300:
            return text
        raise _refusal(response.status, text, response.getheader("Retry-After", ""))

    def _authorization(self) -> dict[str, str]:
        token = self._token().strip()
        if not (token.isascii() and token.isprintable()):
            # http.client's own refusal would quote it.
            raise TickwellError("the token has a line break or a stray character; copy it again")
        return {"Authorization": f"Bearer {token}"} if token else {}


def _refusal(status: int, text: bytes, retry_after: str) -> Exception:
    try:
        problem = msgspec.json.decode(text, type=_Problem)
    except (msgspec.DecodeError, UnicodeDecodeError):
        problem = _Problem(f"HTTP {status}, and not in Tickwell's words; check the node's URL")
    if status in _TURNED_AWAY + _OUTCOME_UNKNOWN:
        wait = int(retry_after) if retry_after.isdecimal() else 0
        unknown = status in _OUTCOME_UNKNOWN
        return _Miss(problem.detail, may_have_acted=unknown, status=status, wait=wait)
    kind = NotFound if problem.type.endswith(":not-found") else ApiError
    errors = {fault.field: fault.message for fault in problem.errors}
    return kind(problem.detail, status, problem.type, errors)


def _encoded(body: object) -> bytes | None:
    return None if body is None else msgspec.json.encode(body, enc_hook=_plain)


def _plain(value: object) -> object:
    if isinstance(value, Mapping):
        return dict(value)
    raise TypeError(f"a {type(value).__name__} cannot be written as JSON")


def _decoded(text: bytes, answer: type[T], url: str) -> T:
    try:
        return msgspec.json.decode(text or b"null", type=answer)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise TickwellError(f"{url} does not answer as Tickwell does ({error})") from None


def _query_string(query: Mapping[str, object]) -> str:
    def word(value: Any) -> Any:
        if isinstance(value, datetime):
            return value.isoformat()
        return "true" if value is True else value

    given = {name: word(v) for name, v in query.items() if v is not None and v is not False}
    return "?" + urlencode(given, doseq=True) if given else ""


def _cause(error: BaseException) -> str:
    return getattr(error, "strerror", None) or str(error) or type(error).__name__
