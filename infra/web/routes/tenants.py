"""A tenant's limits and signing secret."""

from msgspec.structs import asdict

from domain.limits import Limits
from domain.tenant import Tenant
from infra.web.protocol.headers import IDEMPOTENCY_KEY, request_key
from infra.web.protocol.route import ApiRequest, ApiResponse, Routes
from infra.web.schemas.base import Schema
from infra.web.schemas.fields import Number, Text, Whole

routes = Routes("Tenants", roles={"commands"})


class LimitsSchema(Schema):
    """Across the cluster. `null` is no limit, and 0 holds every run. Runs wait; none is dropped."""

    max_in_flight = Whole(most=10**9, allow_none=True)
    max_starts_per_second = Number(
        "No second holds more, rounded up. It may be below 1.", most=10**9, allow_none=True
    )


class SigningSecretSchema(Schema):
    secret = Text("`whsec_` and 24 to 64 bytes in base64.", allow_none=True)


@routes.add("GET", "/limits", scope="read", answers={200: LimitsSchema})
async def get_limits(call: ApiRequest) -> ApiResponse:
    """Read the tenant's limits."""
    return ApiResponse(asdict(await call.node.writes.get_limits(call.tenant)))


@routes.add(
    "PUT",
    "/limits",
    scope="write",
    operator_only=True,
    body=LimitsSchema,
    headers=IDEMPOTENCY_KEY,
    answers={200: LimitsSchema},
)
async def put_limits(call: ApiRequest) -> ApiResponse:
    """Replace the tenant's limits."""
    tenant = await call.node.writes.set_limits(call.tenant, Limits(**call.body), request_key(call))
    return ApiResponse(asdict(tenant.limits))


@routes.add("GET", "/signing-secret", scope="write", answers={200: SigningSecretSchema})
async def get_signing_secret(call: ApiRequest) -> ApiResponse:
    """Read the secret that signs the tenant's webhooks."""
    return _secret(await call.node.writes.get_tenant(call.tenant))


@routes.add(
    "PUT",
    "/signing-secret",
    scope="write",
    body=SigningSecretSchema,
    headers=IDEMPOTENCY_KEY,
    answers={200: SigningSecretSchema},
)
async def put_signing_secret(call: ApiRequest) -> ApiResponse:
    """Replace the signing secret.

    With no secret given, one is made. The former one also signs for 24 hours.
    """
    secret, key = call.body.get("secret"), request_key(call)
    return _secret(await call.node.writes.set_secret(call.tenant, secret, key))


def _secret(tenant: Tenant) -> ApiResponse:
    return ApiResponse({"secret": tenant.secret}, headers={"Cache-Control": "no-store"})
