"""Masks a request's secrets in what its target says back, before that is stored.

A target may quote a secret whole or in part, as it was sent, decoded or escaped. No pattern is
compiled for a job, since that would cost more than its request.
"""

import re
from base64 import b64decode
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from string import ascii_letters, digits
from urllib.parse import quote, unquote_plus

from msgspec.structs import replace

from domain.job.definition import Payload
from domain.job.target import HttpTarget
from domain.job.urls import MASK, keys_in, masked_url
from domain.run.attempt import TEXT_LIMIT, Result, storable

# How the error of a redirect begins, and what precedes its address.
REDIRECT = "the target answered 3"
LOCATION = "; Location: "
# These are known by their form. ClickHouse applies the patterns too.
SIGNATURE = r"v1(?:,|%2C)[A-Za-z0-9+/\\%=]{40,}"
SIGNING_SECRET = r"whsec_[A-Za-z0-9+/\\%=]{16,}"

# So many characters in a row of a secret are masked wherever they stand.
_EXCERPT = 12
# A value of this length is masked also inside a longer word.
_DISTINCT = 8
# These would match all over an answer, so they are masked only after their names.
_COMMONPLACE = re.compile(r".{1,2}|true|false|null")
# Parts of these headers' values are ordinary words, such as "application".
_PLAIN_HEADERS = frozenset({"accept", "content-type", "user-agent"})
# The token after a scheme, a cookie's value, a password after its user.
_INNER_VALUE = re.compile(r"""[ =:](?:[\w-]+=(?=[^=]))?"?([^\s,;:"]{3,})""")
_LONG_WORD = re.compile(r"[A-Za-z0-9_+-]{20,}")
_NAMED_SECRET = re.compile(
    rb'(?:key|token|secret|password)(?:"\s*:\s*"|=)([^"&]{3,200})', re.IGNORECASE
)
_MOST_NAMED_SECRETS = 64
# With more, one pass over the text is quicker than a search for each.
_MOST_BLOCKS = 200
_NAME_REACH = 140
_NAME_CHARACTERS = ascii_letters + digits + "_-."
_SIGNATURE, _SIGNING_SECRET = re.compile(SIGNATURE), re.compile(SIGNING_SECRET)

_Span = tuple[int, int]


def without_echoes(result: Result, target: HttpTarget, payload: Payload = b"") -> Result:
    """The result of a request to `target`, with no secret of it in the output or the error."""
    if not (result.output or result.error):
        return result
    secrets = [*keys_in(target.url), *target.headers.items()]
    output = result.output and _masked(result.output, secrets, payload)
    error = result.error
    if error and result.http_status:
        # All but a redirect's address is the sender's own wording.
        status, label, location = error.partition(LOCATION)
        error = storable(status + label + _masked(masked_url(location), secrets, payload))
    elif error:
        error = _masked(error, secrets, payload)
    if output == result.output and error == result.error:
        return result
    return replace(result, output=output, error=error)


def safe_to_publish(text: str | None) -> str | None:
    """An HTTP attempt's output or error, as far as it can be masked without knowing its job.

    It leaves alone what `without_echoes` gives. The first release stored these texts as they came,
    and one that still has a request's signature repeats that request's headers, so none is kept.
    """
    if not text:
        return text
    if _SIGNATURE.search(text):
        return MASK
    if "whsec_" in text:
        text = _SIGNING_SECRET.sub(MASK, text)
    if not text.startswith(REDIRECT):
        return text
    status, label, location = text.partition(LOCATION)
    return status + label + masked_url(location)


def _masked(text: str, secrets: list[tuple[str, str]], payload: Payload) -> str:
    spans = list(_echoes(text, secrets)) if secrets else []
    if payload:
        spans += _payload_echoes(text, payload)
    if "v1" in text or "whsec_" in text:
        spans += [
            found.span() for form in (_SIGNATURE, _SIGNING_SECRET) for found in form.finditer(text)
        ]
    if not spans:
        return text
    pieces: list[str] = []
    position = 0
    for start, end in sorted(spans):
        if start > position or not pieces:
            pieces += [text[position:start], MASK]
        position = max(position, end)
    return storable("".join(pieces) + text[position:])


def _echoes(text: str, secrets: list[tuple[str, str]]) -> Iterator[_Span]:
    """Each distinct form is looked for once, however many secrets have it."""
    names: dict[str, set[str]] = {}
    whole: set[str] = set()
    long: set[str] = set()
    for name, sent in secrets:
        value = sent.strip()
        if len(value) < _DISTINCT and _COMMONPLACE.fullmatch(value):
            names.setdefault(value, set()).update([_folded(name)] if name else [])
        elif name.lower() in _PLAIN_HEADERS:
            whole.add(value)
        else:
            for form in _forms(value, text):
                (whole if len(form) < _EXCERPT else long).add(form)
    for value, own_names in names.items():
        for start, end in _whole(text, value):
            if _name_before(text, start) in own_names:
                yield start, end
    for value in whole:
        yield from _whole(text, value)
    if long and len(text) >= _EXCERPT:
        yield from _excerpts(text, long)


def _name_before(text: str, position: int) -> str:
    before = text[max(position - _NAME_REACH, 0) : position].rstrip("\"' :=[")
    return _folded(before[len(before.rstrip(_NAME_CHARACTERS)) :])


def _folded(name: str) -> str:
    """A header's name is the same as its CGI variable's."""
    return name.lower().replace("_", "-").removeprefix("http-")


def _forms(value: str, text: str) -> set[str]:
    """The ways in which the text might spell the value or a secret inside it."""
    forms = {value, unquote_plus(value)}
    if value[:6].lower() == "basic ":
        with suppress(ValueError):
            forms.add(b64decode(value[6:] + "==").decode())
    forms.update(_INNER_VALUE.findall("\n".join(forms)))
    if "%" in text:
        forms.update([quote(form, safe="") for form in forms])
    if "\\" in text:
        escaped = [form.replace("\\", "\\\\").replace('"', '\\"') for form in forms]
        forms.update(escaped, [form.replace("/", "\\/") for form in escaped])
    return forms


def _whole(text: str, value: str) -> Iterator[_Span]:
    start = text.find(value) if value else -1
    while start >= 0:
        end = start + len(value)
        before = text[max(start - 3, 0) : start]
        # A percent sign or a backslash begins an escape, whose last character is not a word's.
        starts_word = not before[-1:].isalnum() or "%" in before[:1] or "\\" in before[-2:]
        if len(value) >= _DISTINCT or (starts_word and not text[end : end + 1].isalnum()):
            yield start, end
        start = text.find(value, end)


def _excerpts(text: str, secrets: set[str]) -> Iterator[_Span]:
    if len(text) >= TEXT_LIMIT - 3:
        # The text was cut, perhaps in the first characters of a secret.
        for length in range(3, _EXCERPT):
            if text[-length:] in {secret[:length] for secret in secrets}:
                yield len(text) - length, len(text)
    # Any excerpt holds one of these blocks whole, and most texts hold none.
    half = _EXCERPT // 2
    blocks = {each[n : n + half] for each in secrets for n in range(0, len(each) - half + 1, half)}
    if len(blocks) <= _MOST_BLOCKS and not any(map(text.__contains__, blocks)):
        return
    excerpts = {each[n : n + _EXCERPT] for each in secrets for n in range(len(each) - _EXCERPT + 1)}
    for start in range(len(text) - _EXCERPT + 1):
        if text[start : start + _EXCERPT] in excerpts and text[start] != " ":
            yield start, start + _EXCERPT


def _payload_echoes(text: str, payload: Payload) -> Iterator[_Span]:
    """A payload is mostly ordinary data: only its long words and what it names a key are masked."""
    for word in _LONG_WORD.finditer(text):
        if word[0].encode() in payload:
            yield word.span()
    # A search for the names is many times as quick as the pattern.
    lowered = payload.lower()
    if b"key" in lowered or b"token" in lowered or b"secret" in lowered or b"password" in lowered:
        named = islice(_NAMED_SECRET.finditer(payload), _MOST_NAMED_SECRETS)
        for value in {found[1] for found in named}:
            yield from _whole(text, value.decode(errors="ignore"))
