from datetime import UTC, datetime, timedelta

import pytest
from standardwebhooks import Webhook

from tickwell_client import InvalidSignature, verify_webhook

SECRET = "whsec_" + "c2VjcmV0" * 4


def signed(body, secret=SECRET, age=0):
    at = datetime.now(UTC) - timedelta(seconds=age)
    return {
        "Webhook-Id": "run",
        "Webhook-Timestamp": str(int(at.timestamp())),
        "Webhook-Signature": Webhook(secret).sign("run", at, body),
    }


def test_a_real_request_verifies_under_both_secrets_of_a_rotation(client, receiver):
    former = client.request("GET", "/signing-secret")["secret"]
    current = client.request("PUT", "/signing-secret", {})["secret"]
    target = {"type": "http", "url": receiver.url}
    client.create_job(schedule={"delay_seconds": 0}, target=target, payload="é")
    request = receiver.wait_for()[0]
    for secret in (former, current):
        run_id = verify_webhook(request.body, request.headers, secret)
        assert run_id == request.headers["Tickwell-Run-Id"]


def test_the_reference_library_agrees():
    assert verify_webhook(b"{}", signed("{}"), SECRET) == "run"


@pytest.mark.parametrize(
    "headers",
    [
        dict,
        lambda: signed("[]"),
        lambda: signed("{}", secret="whsec_b3RoZXJz"),
        lambda: signed("{}", age=600),
        lambda: signed("{}", age=-600),
        lambda: signed("{}") | {"Webhook-Id": "another"},
        lambda: signed("{}") | {"Webhook-Timestamp": "nan"},
        lambda: signed("{}") | {"Webhook-Signature": "v1,é"},
    ],
)
def test_anything_else_is_refused(headers):
    with pytest.raises(InvalidSignature):
        verify_webhook(b"{}", headers(), SECRET)


def test_an_empty_secret_is_a_mistake_not_a_key():
    with pytest.raises(ValueError, match="empty"):
        verify_webhook(b"{}", signed("{}"), "")
