"""Builds the OpenAPI 3.1 document from the routes and their schemas."""

import inspect
import re
from collections.abc import Iterable
from http import HTTPStatus
from importlib.metadata import version
from typing import Any

import marshmallow
from apispec import APISpec
from apispec.ext.marshmallow import MarshmallowPlugin
from apispec.ext.marshmallow.openapi import OpenAPIConverter

from infra.web.protocol import problems
from infra.web.protocol.fields import Integer
from infra.web.protocol.paths import PARAMETERS
from infra.web.protocol.route import ALL_TENANTS, Route

_INTRODUCTION = """\
Bodies are JSON, whatever `Content-Type` says. An unknown field or parameter is refused.
Enumerated words are read in any letter case. Errors are RFC 9457 problems.
Later releases may add fields and enumerated values.
"""


class _Converter(OpenAPIConverter):
    """Teaches apispec our integer and target fields, and schemas' docstrings and examples."""

    def init_attribute_functions(self) -> None:
        super().init_attribute_functions()  # type: ignore[no-untyped-call]
        self.attribute_functions.append(self._custom_field_properties)

    def _custom_field_properties(
        self, field: marshmallow.fields.Field[Any], **_: Any
    ) -> dict[str, Any]:
        if isinstance(field, Integer):
            return {"type": ["integer", "null"] if field.allow_none else "integer"}
        if "one_of" in field.metadata:
            choices = [self.resolve_nested_schema(schema) for schema in field.metadata["one_of"]]  # type: ignore[no-untyped-call]
            return {"oneOf": [*choices, {"type": "null"}] if field.allow_none else choices}
        return {}

    def schema2jsonschema(self, schema: marshmallow.Schema) -> dict[str, Any]:
        properties: dict[str, Any] = super().schema2jsonschema(schema)  # type: ignore[no-untyped-call]
        # A client that is generated from this document must accept fields that are added later.
        properties.pop("additionalProperties", None)
        own = vars(type(schema))
        if own["__doc__"]:
            properties["description"] = inspect.cleandoc(own["__doc__"])
        if "example" in own:
            properties["examples"] = [own["example"]]
        return properties


class _Plugin(MarshmallowPlugin):
    Converter = _Converter


def document(routes: Iterable[Route]) -> dict[str, Any]:
    """Returns the OpenAPI document of those routes that have a tag."""
    plugin = _Plugin()
    info = {"description": _INTRODUCTION}
    spec = APISpec("Tickwell", version("tickwell"), "3.1.0", [plugin], info=info)
    spec.components.security_scheme(
        "token", {"type": "http", "scheme": "bearer", "bearerFormat": "JWT"}
    )
    assert plugin.converter
    for route in routes:
        if route.tag:
            operation = _operation(route, plugin.converter)
            spec.path(route.path, operations={route.method.lower(): operation})
    return spec.to_dict()


def _operation(route: Route, converter: OpenAPIConverter) -> dict[str, Any]:
    summary, _, description = (inspect.getdoc(route.handler) or "").partition("\n\n")
    operation: dict[str, Any] = {
        "operationId": route.handler.__name__,
        "tags": [route.tag],
        "summary": summary,
        "description": "\n\n".join(filter(None, [description, _access(route)])),
        "parameters": _parameters(route, converter),
        "responses": {
            **{str(status): _response(status, body) for status, body in route.responses.items()},
            "4XX": _problem("The request is refused. `detail` says why."),
            "429": _try_again("Too many requests are waiting."),
            "503": _try_again("A store is unavailable."),
        },
        # The empty alternative is for a node that has no access tokens set up.
        "security": [{"token": [route.scope]}, {}] if route.scope else [],
    }
    if route.body:
        operation["requestBody"] = {
            "required": any(field.required for field in route.body().fields.values()),
            "content": {"application/json": {"schema": route.body}},
        }
    return operation


def _access(route: Route) -> str:
    """Returns the sentence that says which access token the route needs."""
    if route.scope is None:
        return ""
    token = "the operator's token" if route.operator_only else "a token"
    everyone = f" The tenant `{ALL_TENANTS}` means all, for the operator." * route.all_tenants
    return f"Needs {token} with the scope `{route.scope}`.{everyone}"


def _parameters(route: Route, converter: OpenAPIConverter) -> list[dict[str, Any]]:
    parameters: list[dict[str, Any]] = []
    for name in re.findall(r"{(\w+)}", route.path):
        schema = converter.field2property(PARAMETERS[name])
        if name == "tenant" and route.all_tenants:
            schema["pattern"] += f"|^{ALL_TENANTS}$"
        parameters.append({"in": "path", "name": name, "required": True, "schema": schema})
    if route.query:
        parameters.append({"in": "query", "schema": route.query})
    for name, description in route.headers.items():
        parameters.append(
            {"in": "header", "name": name, "description": description, "schema": {"type": "string"}}
        )
    return parameters


def _response(status: int, body: type[marshmallow.Schema] | str | None) -> dict[str, Any]:
    response: dict[str, Any] = {"description": HTTPStatus(status).phrase}
    if isinstance(body, str):
        response["content"] = {body: {}}
    elif body:
        response["content"] = {"application/json": {"schema": body}}
    return response


def _try_again(why: str) -> dict[str, Any]:
    headers = {"Retry-After": {"schema": {"type": "integer"}}}
    return _problem(f"{why} Try again after `Retry-After` seconds.") | {"headers": headers}


def _problem(description: str) -> dict[str, Any]:
    content = {problems.MEDIA_TYPE: {"schema": problems.ProblemSchema}}
    return {"description": description, "content": content}
