"""Reads the status and headers of an HTTP response that the strict parser has not accepted.

A target that has said "200" has done the work, even if its headers are malformed, endless or cut
off. Counting that as a failure would make it do the work again.
"""

import re

_STATUS_LINE = re.compile(rb"HTTP/\d(?:\.\d)?[ \t]+([1-9]\d\d)(?:\s|$)", re.IGNORECASE)


def is_final(status: int) -> bool:
    """Whether a status ends the exchange, unlike an interim one such as 100 Continue."""
    return status >= 200 or status == 101


class LenientHead:
    """A tolerant parser of a response's head. It skips interim responses and malformed lines."""

    def __init__(self) -> None:
        # The status of the final response, or 0 until that has been read.
        self.status = 0
        # The names of the headers are in lower case.
        self.headers: dict[bytes, bytes] = {}
        # Whether the final response's head is complete, or the data has proved not to be HTTP.
        self.ended = False
        self._in_head = False
        self._line = bytearray()

    def feed(self, data: bytes) -> None:
        *line_ends, rest = data.split(b"\n")
        for end in line_ends:
            if self.ended:
                return
            self._read(bytes(self._line + end).strip())
            self._line.clear()
        self._line += rest
        if not self._in_head and not b"HTTP/".startswith(self._line[:5].strip().upper()):
            self.ended = True

    def _read(self, line: bytes) -> None:
        if not line:
            self._in_head = False
            self.ended = self.status > 0
        elif self.status:
            name, _, value = line.partition(b":")
            self.headers[name.strip().lower()] = value.strip()
        elif not self._in_head:
            if found := _STATUS_LINE.match(line):
                self._in_head = True
                self.status = int(found[1]) if is_final(int(found[1])) else 0
            else:
                self.ended = True
