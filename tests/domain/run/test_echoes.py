from base64 import b64encode

import pytest

from domain.job.target import HttpTarget
from domain.run.attempt import TEXT_LIMIT, Result
from domain.run.echoes import safe_to_publish, without_echoes

TARGET = HttpTarget(
    "https://example.com/hook/T0aB1cD2eF3gH4iJ5kL6mN?code=k3y&sig=a%2Fb%2Bc&page=1&dry=true",
    headers={
        "Authorization": "Bearer sk_live_0123456789abcdef",
        "Proxy-Authorization": "Basic " + b64encode(b"ana:hunter2").decode(),
        "Cookie": "theme=dark; session=s3ss10n",
        "X-Pin": "42",
        "X-Odd": 'p/"q"',
        "Content-Type": "application/json",
    },
)
PAYLOAD = b'{"report": "sales", "api_key": "p4y", "to": "ghp_0123456789ABCDEFGHIJ"}'


@pytest.mark.parametrize(
    ("said", "kept"),
    [
        ("Authorization: Bearer sk_live_0123456789abcdef.", "Authorization: ***."),
        ("bad token 'sk_live_0123456789abcdef'", "bad token '***'"),
        ("bad token sk_live_01234…", "bad token ***…"),
        ("wrong password hunter2 in s3ss10n", "wrong password *** in ***"),
        ("Cannot POST /hook/T0aB1cD2eF3gH4iJ5kL6mN?code=k3y", "Cannot POST /hook/***?code=***"),
        ("next=%3Fcode%3Dk3y a/b+c a%2Fb%2Bc a\\/b+c", "next=%3Fcode%3D*** *** *** ***"),
        ('{"HTTP_X_PIN": "42", "odd": "p/\\"q\\""}', '{"HTTP_X_PIN": "***", "odd": "***"}'),
        (PAYLOAD.decode(), '{"report": "sales", "api_key": "***", "to": "***"}'),
        (f"v1,{'A' * 43}= is not of whsec_{'B' * 43}=", "*** is not of ***"),
        ("." * (TEXT_LIMIT - 10) + "sk_live_01", "." * (TEXT_LIMIT - 10) + "***"),
        ('{"ok": true, "rows": 1, "n": 42, "application": "monk3ys"}', None),
    ],
    ids=lambda text: text and text[:24],
)
def test_what_a_target_repeats_of_its_request_is_masked_and_the_rest_is_kept(said, kept):
    result = without_echoes(Result("failed", said, said), TARGET, PAYLOAD)
    assert result.output == result.error == safe_to_publish(result.output) == (kept or said)


def test_a_redirect_shows_where_it_leads_without_its_keys():
    error = "the target answered 302 Found; Location: //ana:pw@example.com/k3y/in?state=new#new"
    assert without_echoes(Result("failed", error, http_status=302), TARGET).error == (
        "the target answered 302 Found; Location: //***@example.com/***/in?state=***#***"
    )
