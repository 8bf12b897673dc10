"""The routes for a tenant's limits, its signing secret and its erasure."""

from msgspec.structs import asdict

from commands.erasure.requests import Progress
from domain.limits import Limits
from domain.tenant import Tenant
from infra.web.protocol.headers import IDEMPOTENCY_KEY, request_key
from infra.web.protocol.route import ApiRequest, ApiResponse, Routes
from infra.web.schemas.parameters import DryRunQuery
from infra.web.schemas.tenants import ErasureSchema, LimitsSchema, SigningSecretSchema

routes = Routes("Tenants", roles={"commands"})


@routes.add("GET", "/limits", scope="read", responses={200: LimitsSchema})
async def get_limits(request: ApiRequest) -> ApiResponse:
    """Read the tenant's limits."""
    return ApiResponse(asdict(await request.backends.writes.get_limits(request.tenant)))


@routes.add(
    "PUT",
    "/limits",
    scope="write",
    operator_only=True,
    body=LimitsSchema,
    headers=IDEMPOTENCY_KEY,
    responses={200: LimitsSchema},
)
async def put_limits(request: ApiRequest) -> ApiResponse:
    """Replace the tenant's limits."""
    tenant = await request.backends.writes.set_limits(
        request.tenant, Limits(**request.body), request_key(request)
    )
    return ApiResponse(asdict(tenant.limits))


@routes.add("GET", "/signing-secret", scope="write", responses={200: SigningSecretSchema})
async def get_signing_secret(request: ApiRequest) -> ApiResponse:
    """Read the secret that signs the tenant's webhooks."""
    return _secret_response(await request.backends.writes.get_tenant(request.tenant))


@routes.add(
    "PUT",
    "/signing-secret",
    scope="write",
    body=SigningSecretSchema,
    headers=IDEMPOTENCY_KEY,
    responses={200: SigningSecretSchema},
)
async def put_signing_secret(request: ApiRequest) -> ApiResponse:
    """Replace the signing secret.

    With no secret given, one is made. The former one also signs for 24 hours.
    """
    secret, key = request.body.get("secret"), request_key(request)
    return _secret_response(await request.backends.writes.set_secret(request.tenant, secret, key))


@routes.add(
    "DELETE",
    "",
    scope="write",
    operator_only=True,
    query=DryRunQuery,
    headers=IDEMPOTENCY_KEY,
    responses={202: ErasureSchema},
)
async def erase_tenant(request: ApiRequest) -> ApiResponse:
    """Erase the tenant, with all of its jobs, history and target topics.

    Nothing more of it starts. The rest is done in the background, and until then its commands get
    409. Afterwards the name can be used anew.
    """
    key = request_key(request)
    if request.query["dry_run"]:
        return ApiResponse(Progress(request.tenant, "postgres", 0, 0)._asdict(), 202)
    progress = await request.backends.writes.erase_tenant(request.tenant, key)
    return ApiResponse(progress._asdict(), 202)


@routes.add("GET", "/erasure", scope="read", operator_only=True, responses={200: ErasureSchema})
async def get_erasure(request: ApiRequest) -> ApiResponse:
    """Read how far the tenant's latest erasure has come."""
    return ApiResponse((await request.backends.writes.get_erasure(request.tenant))._asdict())


def _secret_response(tenant: Tenant) -> ApiResponse:
    return ApiResponse({"secret": tenant.secret}, headers={"Cache-Control": "no-store"})
