"""The parameters that a route's path may have."""

from marshmallow import ValidationError

from domain.errors import Invalid, NotFound
from domain.ids import is_run_id
from infra.web.protocol.route import ALL_TENANTS, Route
from infra.web.schemas.fields import JobId, Name, Text, shown

PARAMETERS = {
    "tenant": Name("A tenant exists once it is used.", examples=["acme"]),
    "job_id": JobId(examples=["nightly"]),
    "queue": Name(examples=["reports"]),
    "name": Name(examples=["partner"]),
    "run_id": Text("A UUID."),
}
_PATTERNS = {name: field.pattern for name, field in PARAMETERS.items() if isinstance(field, Name)}


def checked_path(route: Route, path: dict[str, str]) -> dict[str, str]:
    for name, value in path.items():
        if name == "run_id":
            path[name] = value.lower()
            if not is_run_id(path[name]):
                raise NotFound(f"there is no run {shown(value)}; a run's id is a UUID")
        elif name == "tenant" and value == ALL_TENANTS:
            if not route.all_tenants:
                raise Invalid(name, '"-" stands for all tenants, and this route needs one; name it')
        elif name in _PATTERNS and not _PATTERNS[name].fullmatch(value):
            try:
                PARAMETERS[name].deserialize(value)  # For its refusal.
            except ValidationError as error:
                raise ValidationError({name: error.messages}) from None
    return path
