"""Parses HTTP responses, and turns each into the result of its attempt."""

from collections.abc import Callable
from datetime import UTC
from email.utils import parsedate_to_datetime
from http.client import responses

from httptools import HttpParserError, HttpParserUpgrade, HttpResponseParser

from domain.run.attempt import TEXT_LIMIT, Result, storable
from domain.run.echoes import LOCATION
from domain.times import DAY, SECOND, Duration, Instant
from infra.targets.http.lenient_head import LenientHead, is_final

# Reading stops after this many bytes, since headers, interim responses or chunks could be endless.
_READ_LIMIT = 128 * 1024
_LONGEST_RETRY_AFTER = 3650 * DAY


class ResponseReader:
    """Reads the responses on one connection. The `on_…` methods are httptools' callbacks."""

    __slots__ = (
        "_body",
        "_complete",
        "_fault",
        "_head_only",
        "_head_parsed",
        "_lenient",
        "_location",
        "_malformed",
        "_parser",
        "_read",
        "_retry_after",
        "reusable",
        "status",
    )

    def __init__(self) -> None:
        self._parser = HttpResponseParser(self)

    def expect(self, head_only: bool) -> None:
        """Resets the reader for the next response, which has no body if `head_only`."""
        self.status = self._read = 0
        self.reusable = self._complete = self._head_parsed = self._malformed = False
        self._lenient: LenientHead | None = None
        self._body = self._location = self._retry_after = b""
        self._fault = "the connection broke before the target answered"
        self._head_only = head_only

    def feed(self, data: bytes) -> bool:
        """Parses received bytes. Returns True once no more of the response needs to be read."""
        if not self._malformed:
            try:
                self._parser.feed_data(data)
            except (HttpParserError, HttpParserUpgrade) as error:
                self.reusable, self._malformed = False, True
                self._fault = f"the answer is not valid HTTP/1.1 ({error})"
        if self._complete:
            return True
        head_ended = self._head_parsed or self._read_leniently(data)
        if self._malformed and head_ended:
            return True
        self._read += len(data)
        if self._read > _READ_LIMIT:
            self._fault = f"the answer's headers are longer than {_READ_LIMIT // 1024} KiB"
            return True
        return len(self._body) >= TEXT_LIMIT or (self._head_only and self._head_parsed)

    def _read_leniently(self, data: bytes) -> bool:
        """Reads the status from a malformed or partial head. Returns whether the head has ended."""
        head = self._lenient = self._lenient or LenientHead()
        head.feed(data)
        self.status = head.status
        self._location = head.headers.get(b"location", b"")
        self._retry_after = head.headers.get(b"retry-after", b"")
        return head.ended

    def result(self, now: Callable[[], Instant]) -> Result:
        """Returns the attempt's result. The status decides it, even if the rest was cut off."""
        status = self.status
        if not status:
            return Result("failed", self._fault, unknown=True)
        output = storable(self._body) if self._body else None
        if 200 <= status < 300:
            return Result("succeeded", None, output, status)
        error = f"the target answered {status} {responses.get(status, '')}".rstrip()
        if 300 <= status < 400 and self._location:
            location = self._location.decode(errors="replace")
            error = storable(f"{error}, and redirects are not followed{LOCATION}{location}")
        wait = retry_after(self._retry_after, now()) if self._retry_after else None
        return Result("failed", error, output, status, retry_after=wait)

    def on_message_begin(self) -> None:
        if self._complete:
            # An extra response must not be matched to the next request, perhaps another tenant's.
            raise HttpParserError("a second answer to one request")

    def on_header(self, name: bytes, value: bytes) -> None:
        name = name.lower()
        if name == b"location":
            self._location = value
        elif name == b"retry-after":
            self._retry_after = value

    def on_headers_complete(self) -> None:
        status = self._parser.get_status_code()
        if is_final(status):
            self.status, self._head_parsed = status, True

    def on_body(self, body: bytes) -> None:
        if len(self._body) < TEXT_LIMIT:
            self._body += body

    def on_message_complete(self) -> None:
        if self._head_parsed:
            self._complete = True
            self.reusable = self._parser.should_keep_alive()


def retry_after(value: bytes, now: Instant) -> Duration | None:
    """Returns the wait that a `Retry-After` header asks for, or None if it is malformed."""
    value = value.strip()
    if value.isdigit():
        return round(min(float(value) * SECOND, _LONGEST_RETRY_AFTER))
    try:
        date = parsedate_to_datetime(value.decode())
        then = date.replace(tzinfo=date.tzinfo or UTC).timestamp()
    except (ValueError, OverflowError):
        return None
    return min(max(round(then * SECOND) - now, 0), _LONGEST_RETRY_AFTER)
