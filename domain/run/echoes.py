"""Masks the secrets of a request where its target echoes them, before the response is stored.

A target may quote a secret whole or in part, as it was sent, decoded or escaped. No regular
expression is compiled for a job, since that would cost more than sending its request.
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

# The error text of a redirect begins with REDIRECT, and its address follows LOCATION.
REDIRECT = "the target answered 3"
LOCATION = "; Location: "
# Signatures and signing secrets are recognised by their form. ClickHouse applies these too.
SIGNATURE = r"v1(?:,|%2C)[A-Za-z0-9+/\\%=]{40,}"
SIGNING_SECRET = r"whsec_[A-Za-z0-9+/\\%=]{16,}"

# This many consecutive characters of a secret are masked wherever they appear.
_EXCERPT = 12
# A value of at least this length is masked even inside a longer word.
_DISTINCT = 8
# Such values would match all over a response, so they are masked only after their names.
_COMMONPLACE = re.compile(r".{1,2}|true|false|null")
# Parts of these headers' values are ordinary words, such as "application".
_PLAIN_HEADERS = frozenset({"accept", "content-type", "user-agent"})
# Finds a secret inside a value: a bearer token, a cookie's value, or a password after its user.
_INNER_VALUE = re.compile(r"""[ =:](?:[\w-]+=(?=[^=]))?"?([^\s,;:"]{3,})""")
_LONG_WORD = re.compile(r"[A-Za-z0-9_+-]{20,}")
_NAMED_SECRET = re.compile(
    rb'(?:key|token|secret|password)(?:"\s*:\s*"|=)([^"&]{3,200})', re.IGNORECASE
)
_MAX_NAMED_SECRETS = 64
# With more blocks than this, one pass over the text is quicker than a search for each block.
_MAX_BLOCKS = 200
# A value's name is looked for in this many characters before it.
_NAME_REACH = 140
_NAME_CHARACTERS = ascii_letters + digits + "_-."
_SIGNATURE, _SIGNING_SECRET = re.compile(SIGNATURE), re.compile(SIGNING_SECRET)

_Span = tuple[int, int]


def without_echoes(result: Result, target: HttpTarget, payload: Payload = b"") -> Result:
    """Returns the result of a request with its secrets masked in the output and the error."""
    if not (result.output or result.error):
        return result
    secrets = [*keys_in(target.url), *target.headers.items()]
    output = result.output and _masked(result.output, secrets, payload)
    error = result.error
    if error and result.http_status:
        # Only a redirect's address comes from the target. The sender wrote the rest.
        status, label, location = error.partition(LOCATION)
        error = storable(status + label + _masked(masked_url(location), secrets, payload))
    elif error:
        error = _masked(error, secrets, payload)
    if output == result.output and error == result.error:
        return result
    return replace(result, output=output, error=error)


def safe_to_publish(text: str | None) -> str | None:
    """Returns an HTTP attempt's output or error, masked as far as is possible without its job.

    Text that `without_echoes` has masked comes back unchanged. The first release stored responses
    unmasked, and one that holds a request's signature probably echoes all of that request's
    headers, so it is masked whole.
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
    """Returns the text with every echo of these (name, value) secrets or of the payload masked."""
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
    """Yields where the text echoes a secret. A form that many secrets share is sought once."""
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
    """Returns the name in front of the value at `position`, as in `name=value` or in JSON."""
    before = text[max(position - _NAME_REACH, 0) : position].rstrip("\"' :=[")
    return _folded(before[len(before.rstrip(_NAME_CHARACTERS)) :])


def _folded(name: str) -> str:
    """Normalises a name, so that a header matches its CGI variable, as `X-Pin` and `HTTP_X_PIN`."""
    return name.lower().replace("_", "-").removeprefix("http-")


def _forms(value: str, text: str) -> set[str]:
    """Returns the ways in which the text might spell the value, or a secret inside the value."""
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
    """Yields where the text has the whole value. A short value must stand as a word by itself."""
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
    """Yields where the text has `_EXCERPT` characters in a row of one of these secrets."""
    if len(text) >= TEXT_LIMIT - 3:
        # The text was cut, perhaps in the first characters of a secret.
        for length in range(3, _EXCERPT):
            if text[-length:] in {secret[:length] for secret in secrets}:
                yield len(text) - length, len(text)
    # This is a quick test: every excerpt contains one of these blocks, and most texts contain none.
    half = _EXCERPT // 2
    blocks = {each[n : n + half] for each in secrets for n in range(0, len(each) - half + 1, half)}
    if len(blocks) <= _MAX_BLOCKS and not any(map(text.__contains__, blocks)):
        return
    excerpts = {each[n : n + _EXCERPT] for each in secrets for n in range(len(each) - _EXCERPT + 1)}
    for start in range(len(text) - _EXCERPT + 1):
        if text[start : start + _EXCERPT] in excerpts and text[start] != " ":
            yield start, start + _EXCERPT


def _payload_echoes(text: str, payload: Payload) -> Iterator[_Span]:
    """Yields where the text echoes a likely secret of the payload.

    A payload is mostly ordinary data, so only its long words count, and the values of fields with
    names such as `key` or `password`.
    """
    for word in _LONG_WORD.finditer(text):
        if word[0].encode() in payload:
            yield word.span()
    # A plain search for the names is many times as quick as the regular expression.
    lowered = payload.lower()
    if b"key" in lowered or b"token" in lowered or b"secret" in lowered or b"password" in lowered:
        named = islice(_NAMED_SECRET.finditer(payload), _MAX_NAMED_SECRETS)
        for value in {found[1] for found in named}:
            yield from _whole(text, value.decode(errors="ignore"))
