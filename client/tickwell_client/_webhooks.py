"""Checks a Standard Webhooks signature."""

import base64
import hmac
import re
import time
from collections.abc import Iterable
from typing import Protocol

from tickwell_client._errors import InvalidSignature


class _Headers(Protocol):
    def items(self) -> Iterable[tuple[str, str]]: ...


def verify_webhook(
    body: bytes, headers: _Headers, secret: str, *, tolerance_seconds: float = 300
) -> str:
    """The run's id, if the tenant's `secret` signed this request. Raises InvalidSignature.

    `body` is the bytes as they arrived. The signature does not cover the `Tickwell-*` headers.
    """
    key = base64.b64decode(secret.strip().removeprefix("whsec_") + "==")
    if not key:
        raise ValueError("the secret is empty; give the tenant's signing secret")
    found = {name.lower(): value for name, value in headers.items()}
    run_id, timestamp, signatures = (
        found.get(f"webhook-{name}", "") for name in ("id", "timestamp", "signature")
    )
    if not (run_id and signatures and re.fullmatch("[0-9]{1,12}", timestamp)):
        raise InvalidSignature("webhook-id, webhook-timestamp or webhook-signature is missing")
    if abs(time.time() - int(timestamp)) > tolerance_seconds:
        raise InvalidSignature(f"it was not signed within {tolerance_seconds:g} s of now")
    signed = f"{run_id}.{timestamp}.".encode(errors="replace") + body
    expected = b"v1," + base64.b64encode(hmac.digest(key, signed, "sha256"))
    offered = signatures.encode(errors="replace").split()
    if not any(hmac.compare_digest(expected, signature) for signature in offered):
        raise InvalidSignature("no signature matches; check the secret, and pass the raw body")
    return run_id
