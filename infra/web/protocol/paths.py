"""Checks the parameters in a route's path, such as the tenant and the job's id."""

import re
from typing import Any

from marshmallow.fields import Field

from domain.constraints import show_value
from domain.errors import Invalid, NotFound
from domain.ids import is_run_id
from domain.job.job import MAX_VERSION
from infra.web.protocol.fields import Integer, JobId, Name, Text
from infra.web.protocol.route import ALL_TENANTS, Route

PARAMETERS: dict[str, Field[Any]] = {
    "tenant": Name("A tenant exists once it is used.", examples=["acme"]),
    "job_id": JobId(examples=["nightly"]),
    "queue": Name(examples=["reports"]),
    "name": Name(examples=["partner"]),
    "run_id": Text("A UUID."),
    "version": Integer(minimum=1, maximum=MAX_VERSION),
}
_VERSION = re.compile(r"[1-9][0-9]{0,9}")
_PATTERNS = {name: field.pattern for name, field in PARAMETERS.items() if isinstance(field, Name)}


def checked_path(route: Route, path: dict[str, str]) -> dict[str, str]:
    """Returns the path's parameters, with a run's id in lower case.

    Raises Invalid for a malformed name or version, and NotFound for a malformed run id.
    """
    for name, value in path.items():
        if name == "run_id":
            path[name] = value.lower()
            if not is_run_id(path[name]):
                raise NotFound(f"there is no run {show_value(value)}; a run's id is a UUID")
        elif name == "version":
            if not _VERSION.fullmatch(value) or int(value) > MAX_VERSION:
                raise Invalid(
                    name,
                    f"{show_value(value)} is not a version; write a whole number from 1 to"
                    f" {MAX_VERSION}",
                )
        elif name == "tenant" and value == ALL_TENANTS:
            if not route.all_tenants:
                raise Invalid(name, '"-" stands for all tenants, and this route needs one; name it')
        elif name in _PATTERNS and (message := _PATTERNS[name].fault(value)):
            raise Invalid(name, message)
    return path
