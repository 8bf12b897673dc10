"""Reads the status and headers of an HTTP answer that the strict parser has not accepted.

A target that has said "200" has done the work, even if its headers are malformed, endless or cut
off. Counting that as a failure would make it do the work again.
"""

import re

_STATUS_LINE = re.compile(rb"HTTP/\d(?:\.\d)?[ \t]+([1-9]\d\d)(?:\s|$)", re.IGNORECASE)


def is_final(status: int) -> bool:
    return status >= 200 or status == 101


class LenientHead:
    """Takes whole lines only, and passes over interim answers and lines that are no header."""

    def __init__(self) -> None:
        self.status = 0  # of the final answer
        self.headers: dict[bytes, bytes] = {}  # by names in lower case
        self.ended = False  # the final head is over, or this is not HTTP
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
