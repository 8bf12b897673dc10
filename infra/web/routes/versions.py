"""The routes that read and restore an earlier version of a job."""

from commands.requests import Restore
from infra.web.protocol import headers
from infra.web.protocol.headers import IDEMPOTENCY_KEY, IF_MATCH, IF_NONE_MATCH
from infra.web.protocol.route import ApiRequest, ApiResponse, Routes
from infra.web.routes.jobs import job_response
from infra.web.schemas.jobs import JobSchema, JobVersionSchema, RestoreSchema
from infra.web.schemas.parameters import DryRunQuery
from infra.web.serializers.jobs import serialize_job

routes = Routes("Jobs", roles={"commands"})


@routes.add(
    "GET", "/jobs/{job_id}/versions/{version}", scope="read", responses={200: JobVersionSchema}
)
async def get_job_version(request: ApiRequest) -> ApiResponse:
    """Read a job as it was at one version.

    It also answers for a deleted job. A version that is no longer kept gives 404.
    """
    job_id, version = request.path["job_id"], int(request.path["version"])
    found = await request.backends.writes.get_version(request.tenant, job_id, version)
    return ApiResponse(serialize_job(found))


@routes.add(
    "POST",
    "/jobs/{job_id}/restore",
    scope="write",
    query=DryRunQuery,
    body=RestoreSchema,
    headers=IF_MATCH | IF_NONE_MATCH | IDEMPOTENCY_KEY,
    responses={200: JobSchema},
)
async def restore_job(request: ApiRequest) -> ApiResponse:
    """Make an earlier version's definition the next version.

    Its payload and secrets come with it. A deleted job comes back paused.
    """
    restore = Restore(
        request.path["job_id"],
        request.body["version"],
        request.query["dry_run"],
        headers.precondition(request.http),
        headers.request_key(request),
        request.subject,
    )
    return job_response(request, await request.backends.writes.restore_job(request.tenant, restore))
