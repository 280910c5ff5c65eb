import io
import json
import zipfile

import aiohttp
import pytest

from bisect_service.jobs.advance import advance
from bisect_service.jobs.begin import begin
from bisect_service.jobs.follow import Doorbell
from bisect_service.store import jobs, tasks
from bisect_service.web.app import create_app
from bisect_service.web.context import Service
from tests.scripted import BUG, Shop, perform, repro_files

JOBS = "/api/v1/jobs"
FILES = {path: data.decode() for path, data in repro_files().items()}


@pytest.fixture
async def service(database):
    return Service(database, Doorbell(), wake=lambda: None)


@pytest.fixture
async def client(aiohttp_client, service):
    return await aiohttp_client(create_app(service))


async def accepted(client, **request):
    response = await client.post(JOBS, **request)
    assert response.status == 202, await response.text()
    return await response.json()


async def complete(service, job_id):
    await begin(service.database, await jobs.get(service.database, job_id), Shop())
    await advance(service.database, job_id)
    while task := await tasks.claim(service.database, 60, job_id):
        await perform(service.database, task, lambda task: BUG)
        service.doorbell.ring(job_id)


async def events_of(response):
    blocks = [block.split("\n") for block in (await response.text()).split("\n\n") if block.startswith("id")]
    return [
        (int(block[0].removeprefix("id: ")), json.loads(block[1].removeprefix("data: "))) for block in blocks
    ]


async def test_a_job_is_queued_then_done(client, service):
    job = await accepted(client, json={"kind": "matrix", "terraform": "1.10", "files": FILES})
    assert set(job) == {"id", "repro", "url"}
    queued = await (await client.get(job["url"])).json()
    assert (queued["state"], queued["result"]) == ("queued", None)
    assert (await client.get(job["url"] + "/junit")).status == 409
    await complete(service, job["id"])
    done = await (await client.get(job["url"])).json()
    assert (done["state"], done["result"]["cells"][0]["verdict"]) == ("done", "bad")
    assert "<failure" in await (await client.get(job["url"] + "/junit")).text()
    assert "1 bad" in await (await client.get(job["url"] + "/markdown")).text()


async def test_files_an_archive_and_an_id_name_the_same_repro(client):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as zipped:
        for path, text in FILES.items():
            zipped.writestr(f"bug/{path}", text)
    form = aiohttp.FormData(
        [("kind", "bisect"), ("axis", "provider"), ("axis", "terraform"), ("plain", "true")]
    )
    form.add_field("archive", archive.getvalue(), filename="bug.zip")
    uploaded = await accepted(client, data=form)
    sent = await accepted(client, json={"kind": "bisect", "axis": "provider", "files": FILES})
    named = await accepted(client, json={"kind": "run", "repro": sent["repro"]})
    assert uploaded["repro"] == sent["repro"] == named["repro"]
    options = (await (await client.get(uploaded["url"])).json())["options"]
    assert (options["axis"], options["plain"]) == (["provider", "terraform"], True)


async def test_events_follow_a_job_and_resume(client, service):
    job = await accepted(client, json={"kind": "run", "files": FILES})
    from_start = await client.get(job["url"] + "/events")
    resumed = await client.get(job["url"] + "/events", headers={"Last-Event-ID": "0"})
    await complete(service, job["id"])
    events = await events_of(from_start)
    assert (events[0][1]["state"], events[-1][1]["state"]) == ("queued", "done")
    assert all(number > 0 for number, _ in await events_of(resumed))


async def test_cancel(client):
    job = await accepted(client, json={"kind": "run", "files": FILES})
    assert (await (await client.post(job["url"] + "/cancel")).json())["state"] == "cancelled"


@pytest.mark.parametrize(
    ("body", "detail"),
    [
        ([], "must be an object"),
        ({"files": FILES}, "kind"),
        ({"kind": "explode", "files": FILES}, "kind: Input should be"),
        ({"kind": "bisect"}, "exactly one of"),
        ({"kind": "bisect", "files": FILES, "repro": "ab"}, "exactly one of"),
        ({"kind": "bisect", "repro": "ab"}, "no repro"),
        ({"kind": "bisect", "files": FILES, "axes": "provider"}, "axes"),
        ({"kind": "bisect", "files": FILES, "self": 1}, "self"),
        ({"kind": "bisect", "files": FILES, "provider": "all"}, "narrow it with axis"),
        ({"kind": "matrix", "files": FILES, "terraform": 1.10}, "terraform: Input should be a valid string"),
        ({"kind": "run", "files": {**FILES, "../x.tf": ""}}, "../x.tf"),
        ({"kind": "run", "files": {"main.tf": "\ud800"}}, "nicode"),
        ({"kind": "run", "files": {**FILES, "repro.yaml": "\nsymtom: x"}}, "repro.yaml:2"),
    ],
)
async def test_bad_input_is_a_problem_that_names_the_cause(client, body, detail):
    response = await client.post(JOBS, json=body)
    assert (response.status, response.content_type) == (400, "application/problem+json")
    assert detail in (await response.json())["detail"]


@pytest.mark.parametrize(
    ("method", "path", "request_", "status"),
    [
        ("POST", JOBS, {"data": b"{"}, 400),
        ("POST", JOBS, {"data": b"x", "headers": {"Content-Type": "multipart/form-data"}}, 400),
        ("GET", f"{JOBS}/abc", {}, 404),
        ("GET", "/nowhere", {}, 404),
        ("PUT", JOBS, {}, 405),
        ("GET", "/healthz", {"headers": {"Host": "example.com"}}, 403),
        ("GET", "/healthz", {"headers": {"Host": "localhost.example.com"}}, 403),
        ("POST", JOBS, {"headers": {"Origin": "http://example.com"}}, 403),
        ("POST", JOBS, {"headers": {"Origin": "http://127.0.0.1:1"}}, 403),
        ("POST", JOBS, {"headers": {"Origin": "null"}}, 403),
    ],
)
async def test_refusals(client, method, path, request_, status):
    response = await client.request(method, path, **request_)
    assert (response.status, response.content_type) == (status, "application/problem+json")


async def test_its_own_origin_is_let_in(client):
    assert (await client.get("/healthz", headers={"Origin": str(client.make_url("").origin())})).status == 200
