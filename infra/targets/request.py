"""Builds what a target receives: the `Tickwell-*` headers, and the signed HTTP request."""

import hmac
from base64 import b64decode
from binascii import b2a_base64
from functools import lru_cache

from commands.dispatch.dispatch import Dispatch
from domain.job.http_rules import Origin, body_of, split_url
from domain.job.target import HttpTarget
from domain.times import SECOND, format_instant

_METHODS_WITH_BODY = ("POST", "PUT", "PATCH")

_split_url = lru_cache(maxsize=8192)(split_url)


def tickwell_headers(dispatch: Dispatch, await_report: bool) -> list[tuple[str, str]]:
    """Returns the headers that identify an attempt, with its attempt token if `await_report`."""
    headers = [
        ("Tickwell-Tenant", dispatch.tenant),
        ("Tickwell-Job-Id", dispatch.job_id),
        ("Tickwell-Run-Id", dispatch.run_id),
        ("Tickwell-Attempt", str(dispatch.attempt)),
        ("Tickwell-Scheduled-At", format_instant(dispatch.scheduled_at)),
    ]
    if await_report:
        headers.append(("Tickwell-Token", dispatch.token))
    if dispatch.traceparent:
        headers.append(("traceparent", dispatch.traceparent))
    return headers


def build_request(dispatch: Dispatch, target: HttpTarget) -> tuple[Origin, bytes]:
    """Returns the host to connect to, and the whole HTTP/1.1 request as it is written."""
    origin, path = _split_url(target.url)
    body = body_of(target, dispatch.payload)
    timestamp = dispatch.starts_at // SECOND
    headers = tickwell_headers(dispatch, target.await_report)
    given = {name.lower() for name in target.headers}
    if dispatch.traceparent and "traceparent" in given:
        # A request with two of these has no valid trace context, so the run's replaces the job's.
        headers += [pair for pair in target.headers.items() if pair[0].lower() != "traceparent"]
    else:
        headers += target.headers.items()
    if "user-agent" not in given:
        headers.append(("User-Agent", "Tickwell"))
    if body and "content-type" not in given:
        headers.append(("Content-Type", "application/json"))
    if body or target.method in _METHODS_WITH_BODY:
        headers.append(("Content-Length", str(len(body))))
    lines = "\r\n".join(map(": ".join, headers))
    head = (
        f"{target.method} {path} HTTP/1.1\r\n"
        f"Host: {origin.authority}\r\n"
        f"{lines}\r\n"
        f"Idempotency-Key: {dispatch.run_id}\r\n"
        f"webhook-id: {dispatch.run_id}\r\n"
        f"webhook-timestamp: {timestamp}\r\n"
        f"webhook-signature: {_signatures(dispatch, timestamp, body)}\r\n\r\n"
    )
    return origin, head.encode() + body


def _signatures(dispatch: Dispatch, timestamp: int, body: bytes) -> str:
    """Returns a Standard Webhooks signature for each of the tenant's secrets."""
    signed = f"{dispatch.run_id}.{timestamp}.".encode() + body
    signatures = []
    for secret in dispatch.signing_secrets:
        digest = hmac.digest(_key(secret), signed, "sha256")
        signatures.append("v1," + b2a_base64(digest, newline=False).decode())
    return " ".join(signatures)


@lru_cache(maxsize=16_384)
def _key(secret: str) -> bytes:
    # Secrets are often written without their base64 padding, and extra padding does no harm.
    return b64decode(secret.removeprefix("whsec_") + "==")
