"""/api/v1/jobs"""

import json
from contextlib import aclosing, suppress

from aiohttp import web

from bisect_service.jobs.follow import job_json
from bisect_service.jobs.submit import cancel, submit
from bisect_service.report.junit import as_junit
from bisect_service.report.markdown import as_markdown
from bisect_service.store import jobs
from bisect_service.store.jobs import Job, Json
from bisect_service.web.context import SERVICE
from bisect_service.web.submissions import read_submission

routes = web.RouteTableDef()
JOB = "/api/v1/jobs/{id:[0-9a-f]+}"


@routes.post("/api/v1/jobs")
async def submit_job(request: web.Request) -> web.Response:
    service = request.app[SERVICE]
    described = job_json(await submit(service.database, await read_submission(request)))
    service.wake()
    body = {key: described[key] for key in ("id", "repro", "url")}
    return web.json_response(body, status=202, headers={"Location": described["url"]})


@routes.get(JOB)
async def get_job(request: web.Request) -> web.Response:
    return web.json_response(job_json(await _job(request)))


@routes.get(f"{JOB}/events", allow_head=False)
async def job_events(request: web.Request) -> web.StreamResponse:
    """Each event is the whole job, so a client that reconnects has missed nothing."""
    service = request.app[SERVICE]
    job = await _job(request)
    last = request.headers.get("Last-Event-ID", "")
    response = web.StreamResponse(headers={"Content-Type": "text/event-stream", "Cache-Control": "no-store"})
    await response.prepare(request)
    changes = service.doorbell.follow(service.database, job.id, int(last[:18]) if last.isdecimal() else -1)
    with suppress(ConnectionError):
        async with aclosing(changes):
            async for job in changes:
                await response.write(f"id: {job.revision}\ndata: {json.dumps(job_json(job))}\n\n".encode())
    return response


@routes.post(f"{JOB}/cancel")
async def cancel_job(request: web.Request) -> web.Response:
    service = request.app[SERVICE]
    job = await _job(request)
    await cancel(service.database, job.id)
    service.doorbell.ring(job.id)
    return web.json_response(job_json(await _job(request)))


@routes.get(f"{JOB}/markdown")
async def job_markdown(request: web.Request) -> web.Response:
    job = await _job(request)
    return web.Response(text=as_markdown(job.kind, _result(job)), content_type="text/markdown")


@routes.get(f"{JOB}/junit")
async def job_junit(request: web.Request) -> web.Response:
    job = await _job(request)
    if job.kind != "matrix":
        raise web.HTTPConflict(text="only a matrix job has JUnit XML")
    return web.Response(body=as_junit(_result(job)), content_type="application/xml")


async def _job(request: web.Request) -> Job:
    job = await jobs.get(request.app[SERVICE].database, request.match_info["id"])
    if job is None:
        raise web.HTTPNotFound(text="there is no such job")
    return job


def _result(job: Job) -> Json:
    if job.result is None:
        raise web.HTTPConflict(text=f"the job is {job.state} and has no result")
    return job.result
