"""Reads the tenant, the scopes and the subject from the claims of a verified access token."""

from typing import Any, get_args

from infra.web.protocol.problems import Unauthenticated
from infra.web.protocol.route import Scope

_USUAL_SCOPE_CLAIMS = ("scope", "scp", "roles", "permissions")
# OpenID Connect allows no longer subject.
_MAX_SUBJECT_LENGTH = 255


def read_tenant(claims: dict[str, Any], name: str) -> str:
    """Returns the tenant in the claim `name`, which holds a text or a list of one text."""
    match _find(claims, name):
        case [str(tenant)] | [[str(tenant)]] if tenant:
            return tenant
    raise Unauthenticated(
        f'the token\'s "{name}" claim must name one tenant, or be "*"; if another claim has the'
        " tenant, the operator can name it in TICKWELL_TOKEN_TENANT_CLAIM"
    )


def read_scopes(claims: dict[str, Any], name: str | None, *, by_secret: bool) -> frozenset[str]:
    """Returns the scopes in the claim `name`, or in the usual scope claims if `name` is None.

    `by_secret` says that the token was signed with the shared secret. Such a token has every scope
    if it has no scope claim at all.
    """
    values = _find(claims, name) if name else []
    # A token that was signed with the secret and `"scope": "read"` must not gain the other scopes
    # when the operator names another claim for the identity system's tokens.
    if not name or (by_secret and not values):
        values = [claims[each] for each in _USUAL_SCOPE_CLAIMS if each in claims]
    if not values:
        return frozenset(get_args(Scope) if by_secret else ())
    lists = [value.split() if isinstance(value, str) else value for value in values]
    readable = [words for words in lists if _is_words(words)]
    if not readable:
        raise Unauthenticated('the token\'s scopes must be words, such as "read write", or a list')
    return frozenset(word.lower() for words in readable for word in words)


def read_subject(claims: dict[str, Any]) -> str | None:
    """Returns the claim `sub` as text that can be stored, or None if it is no text or integer."""
    subject = claims.get("sub")
    if type(subject) not in (str, int):
        return None
    # JSON can hold half of a surrogate pair, and UTF-8 cannot.
    return str(subject)[:_MAX_SUBJECT_LENGTH].encode(errors="replace").decode() or None


def _is_words(value: object) -> bool:
    return isinstance(value, list) and all(isinstance(word, str) for word in value)


def _find(claims: object, name: str) -> list[Any]:
    """Returns a list that holds the claim with this name or dotted path, or is empty."""
    if not isinstance(claims, dict):
        return []
    if name in claims:
        return [claims[name]]
    # A step of the path may have dots of its own, as a URL or a client's id does.
    for key, value in claims.items():
        if name.startswith(f"{key}.") and (found := _find(value, name[len(key) + 1 :])):
            return found
    return []
