"""Tests which access tokens are valid and what they allow, without a node."""

import asyncio
import time

import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import ec
from jwt.algorithms import ECAlgorithm

from domain.errors import Unavailable
from infra.settings import Settings
from infra.web.access import published_keys
from infra.web.access.tokens import Tokens
from infra.web.protocol.problems import Unauthenticated
from tests.support.key_server import published, serving_keys

SECRET = "s" * 32
KEY = ec.generate_private_key(ec.SECP256R1())
ALL = {"read", "write", "work"}


@pytest.fixture
def server():
    with serving_keys(published(KEY, "k")) as server:
        yield server


@pytest.fixture
def seconds_passed(monkeypatch):
    passed = [0]
    monkeypatch.setattr(published_keys, "monotonic", lambda: time.monotonic() + passed[0])
    return passed


def tokens_of(server, **settings):
    env = {f"TICKWELL_TOKEN_{name.upper()}": value for name, value in settings.items()}
    return Tokens(Settings.from_env({**server.env, **env}, roles=()))


def sign(claims, key=KEY, kid="k"):
    algorithm = "HS256" if key is SECRET else "ES256"
    return jwt.encode({"aud": "tickwell", "iss": "idp", **claims}, key, algorithm, {"kid": kid})


def ask(tokens, token):
    return asyncio.run(tokens.caller(token))


@pytest.mark.parametrize(
    ("claims", "scope_claim", "by_key", "by_secret"),
    [
        ({}, "", set(), ALL),
        ({"scp": "read"}, "", {"read"}, {"read"}),
        ({"scp": ["Read"], "roles": ["work"]}, "", {"read", "work"}, {"read", "work"}),
        ({"scope": "openid", "permissions": ["write"]}, "", {"write"}, {"write"}),
        ({"roles": []}, "", set(), set()),
        ({"scope": ""}, "", set(), set()),
        ({"scope": "read", "roles": {"write": False}}, "", {"read"}, {"read"}),
        ({"scope": "write", "app": {"roles": ["read"]}}, "app.roles", {"read"}, {"read"}),
        ({"app.roles": "work", "app": {"roles": ["read"]}}, "app.roles", {"work"}, {"work"}),
        ({"a": {"my.app": {"roles": ["read"]}}}, "a.my.app.roles", {"read"}, {"read"}),
        ({"scope": "read", "app": "roles"}, "app.roles", set(), {"read"}),
        ({}, "app.roles", set(), ALL),
    ],
)
def test_the_scopes_that_a_token_has(server, claims, scope_claim, by_key, by_secret):
    tokens = tokens_of(server, secret=SECRET, scope_claim=scope_claim)
    for key, expected in ((KEY, by_key), (SECRET, by_secret)):
        assert ask(tokens, sign({"tenant": "t", **claims}, key)).scopes & ALL == expected


@pytest.mark.parametrize(
    ("tenant_claim", "scope_claim", "claims"),
    [
        (
            "organization",
            "realm_access.roles",
            {"organization": ["acme"], "scope": "openid", "realm_access": {"roles": ["read"]}},
        ),
        (
            "https://example.com/tenant",
            "",
            {"https://example.com/tenant": "acme", "permissions": ["read"]},
        ),
    ],
    ids=["Keycloak", "Auth0"],
)
def test_the_settings_name_the_claims(server, tenant_claim, scope_claim, claims):
    tokens = tokens_of(server, tenant_claim=tenant_claim, scope_claim=scope_claim)
    caller = ask(tokens, sign({**claims, "tenant": "*"}))
    assert (caller.tenant, caller.scopes) == ("acme", {"read"})
    with pytest.raises(Unauthenticated, match=tenant_claim):
        ask(tokens, sign({"tenant": "*"}))


@pytest.mark.parametrize(
    "claims",
    [
        *({"tenant": odd} for odd in ("", [], [""], ["a", "*"], [["a"]], {"a": 1}, 1, True)),
        *({"scp": odd} for odd in (None, True, [1], {"write": 1})),
        *({"exp": odd} for odd in (None, "soon", float("inf"), float("nan"))),
        *({name: odd} for name in ("aud", "iss") for odd in ("other", "", "i")),
        {"aud": []},
        {"aud": None},
    ],
    ids=str,
)
def test_an_odd_or_foreign_claim_is_refused(server, claims):
    for key in (KEY, SECRET):
        with pytest.raises(Unauthenticated):
            ask(tokens_of(server, secret=SECRET), sign({"tenant": "t", **claims}, key))


@pytest.mark.parametrize(
    "left",
    [
        [],
        [{**published(KEY, "k"), "use": "enc"}],
        [{**published(KEY, "k"), "alg": "none"}],
        [{**ECAlgorithm.to_jwk(KEY, as_dict=True), "kid": "k"}],
        [{"kty": "new"}, 7],
    ],
    ids=["none", "for encryption", "no algorithm", "private", "unreadable"],
)
def test_the_last_key_can_be_withdrawn_and_its_tokens_are_forgotten(server, seconds_passed, left):
    tokens, token = tokens_of(server), sign({"tenant": "t"})
    assert ask(tokens, token).tenant == "t"
    server.keys, seconds_passed[0] = left, 301
    for each in (sign({"tenant": "u"}), token):
        with pytest.raises(Unauthenticated, match="not among the published"):
            ask(tokens, each)


def test_a_key_that_cannot_be_read_spoils_no_other(server):
    server.keys.insert(0, {**published(KEY, "odd"), "alg": "none"})
    assert ask(tokens_of(server), sign({"tenant": "t"})).tenant == "t"


def test_a_published_shared_secret_signs_nothing(server):
    server.keys = [{"kty": "oct", "kid": "k", "k": jwt.utils.base64url_encode(b"s" * 32).decode()}]
    with pytest.raises(Unauthenticated):
        ask(tokens_of(server), sign({"tenant": "t"}, SECRET))


def test_keys_stand_for_a_day_without_their_server(server, seconds_passed):
    tokens, keys = tokens_of(server), server.keys
    ask(tokens, sign({"tenant": "a"}))
    server.keys, seconds_passed[0] = None, 23 * 3600
    assert ask(tokens, sign({"tenant": "b"})).tenant == "b"
    seconds_passed[0] = 25 * 3600
    with pytest.raises(Unavailable):
        ask(tokens, sign({"tenant": "c"}))
    server.keys = keys
    seconds_passed[0] += 3
    assert ask(tokens, sign({"tenant": "c"})).tenant == "c"
