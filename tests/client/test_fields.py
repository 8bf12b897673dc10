"""The client cannot import the server's schemas, so its typed classes are compared with them."""

import pytest
from msgspec.structs import fields

from tickwell_client import (
    Attempt,
    Erasure,
    Job,
    JobDefinition,
    ListedJob,
    ListedTenant,
    Occurrence,
    Queue,
    Run,
    RunPayload,
    RunWithAttempts,
    Throttle,
)


@pytest.fixture(scope="module")
def schemas(node):
    return node.api.get("/openapi.json").expect(200)["components"]["schemas"]


@pytest.mark.parametrize(
    "kind",
    [
        Attempt,
        Erasure,
        Job,
        ListedJob,
        ListedTenant,
        Occurrence,
        Queue,
        Run,
        RunPayload,
        RunWithAttempts,
        Throttle,
    ],
)
def test_a_response_class_has_the_fields_of_its_schema(schemas, kind):
    schema = schemas["UpcomingRun" if kind is Occurrence else kind.__name__]
    assert {field.encode_name for field in fields(kind)} == schema["properties"].keys()


def test_a_job_definition_has_the_fields_of_its_schema(schemas):
    assert JobDefinition.__annotations__.keys() == schemas["JobDefinition"]["properties"].keys()
