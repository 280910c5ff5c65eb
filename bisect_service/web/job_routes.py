"""Submitting, reading and ending jobs: /api/v1/jobs."""

from aiohttp import web

from bisect_service.domain.job import Job, State
from bisect_service.domain.listings import JobAddress, ListedJob, job_url
from bisect_service.domain.options import Kind
from bisect_service.domain.results import MatrixResult, Result
from bisect_service.jobs.submit import cancel
from bisect_service.report.junit import as_junit
from bisect_service.report.markdown import as_markdown
from bisect_service.store import deletion, listings
from bisect_service.web.bodies import MAX_UPLOAD_BYTES
from bisect_service.web.context import Call
from bisect_service.web.events import stream_job
from bisect_service.web.job_details import JobDetails, details_of
from bisect_service.web.lookups import job_for, repro_filter
from bisect_service.web.paging import Id, Page, Paging, page_of
from bisect_service.web.routing import Access, Routes
from bisect_service.web.submissions import JobFields, JobRequest, read_submission

routes = Routes()
JOBS = "/api/v1/jobs"
JOB = f"{JOBS}/{{id}}"


class JobQuery(Paging):
    repro: Id | None = None
    """Only the jobs of the repro with this id. It is required without a token."""
    state: State | None = None
    """Only the jobs in this state."""
    kind: Kind | None = None
    """Only the jobs of this kind."""


@routes.post(
    JOBS,
    status=202,
    accepts={"application/json": JobRequest, "multipart/form-data": JobFields},
    max_body_bytes=MAX_UPLOAD_BYTES,
)
async def submit_job(call: Call) -> JobAddress:
    """Queues a job, and answers once it is committed."""
    job = await call.service.submit(await read_submission(call))
    return JobAddress(id=job.id, repro=job.repro_id, url=job_url(job.id))


@routes.get(JOBS, Access.PUBLIC)
async def list_jobs(call: Call, query: JobQuery) -> Page[ListedJob]:
    """Jobs, newest first, without their results."""
    filters = {"repro_id": await repro_filter(call, query.repro), "state": query.state, "kind": query.kind}
    found = await listings.list_jobs(call.database, query, only_public=call.only_public, **filters)
    return page_of(call, found)


@routes.get(JOB, Access.PUBLIC)
async def get_job(call: Call) -> JobDetails:
    """A job, with its result once it is done."""
    return details_of(await job_for(call, call.id))


@routes.delete(JOB)
async def delete_job(call: Call) -> None:
    """Stops a job and deletes it. Its runs stay with its repro."""
    if not await deletion.delete_job(call.database, call.id):
        raise web.HTTPNotFound(text="there is no such job")
    call.service.job_events.ring(call.id)


@routes.get(f"{JOB}/events", Access.PUBLIC, media="text/event-stream")
async def follow_job(call: Call) -> web.StreamResponse:
    """Server-sent events until the job ends. Each holds the whole job, and `Last-Event-ID` resumes."""
    return await stream_job(call, await job_for(call, call.id))


@routes.post(f"{JOB}/cancel")
async def cancel_job(call: Call) -> JobDetails:
    """Ends a job and stops its running cells. One that has ended stays as it is."""
    await cancel(call.database, call.id)
    call.service.job_events.ring(call.id)
    return await get_job(call)


@routes.get(f"{JOB}/markdown", Access.PUBLIC, media="text/markdown")
async def get_markdown(call: Call) -> web.Response:
    """The result as Markdown."""
    job = await job_for(call, call.id)
    return web.Response(text=as_markdown(_result(job)), content_type="text/markdown")


@routes.get(f"{JOB}/junit", Access.PUBLIC, media="application/xml")
async def get_junit(call: Call) -> web.Response:
    """A matrix as JUnit XML."""
    job = await job_for(call, call.id)
    if not isinstance(result := _result(job), MatrixResult):
        raise web.HTTPConflict(text="only a matrix job has JUnit XML")
    return web.Response(body=as_junit(result), content_type="application/xml")


def _result(job: Job) -> Result:
    if job.result is None:
        raise web.HTTPConflict(text=f"the job is {job.state} and has no result")
    return job.result
