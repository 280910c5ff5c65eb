import asyncio
import gzip
import io
import tarfile

import aiohttp
import pytest

from bisect_service.jobs import submit, survey
from bisect_service.options import Options
from bisect_service.web.problems import MOST_UPLOAD_BYTES
from tests.scripted import repro_files
from tests.web.calls import FILES, JOBS, REPROS, accepted, done, every, files, on_sqlite


def tar_with(name, content=b"", **attributes):
    packed, member = io.BytesIO(), tarfile.TarInfo(name)
    for attribute, value in {"size": len(content), **attributes}.items():
        setattr(member, attribute, value)
    with tarfile.open(fileobj=packed, mode="w:gz", compresslevel=1) as archive:
        archive.addfile(member, io.BytesIO(content))
    form = aiohttp.FormData({"kind": "run"})
    form.add_field("archive", packed.getvalue(), filename="repro.tar.gz")
    return {"data": form}


def run_of(more, **options):
    return {"json": {"kind": "run", "files": FILES | more, **options}}


async def endless():
    for _ in range(MOST_UPLOAD_BYTES // 2**20 + 1):
        yield bytes(2**20)


def chunked_upload():
    form = aiohttp.FormData({"kind": "run"})
    form.add_field("archive", endless(), filename="repro.zip")
    return {"data": form}


def compressed():
    return {"data": gzip.compress(bytes(MOST_UPLOAD_BYTES + 1), 1), "headers": {"Content-Encoding": "gzip"}}


@on_sqlite
@pytest.mark.parametrize(
    ("make", "status", "detail"),
    [
        (lambda: {"data": io.BytesIO(bytes(MOST_UPLOAD_BYTES + 1))}, 413, "limit of 48 MB"),
        (lambda: {"data": endless()}, 413, "limit of 48 MB"),
        (chunked_upload, 413, "limit of 48 MB"),
        (compressed, 413, "limit of 48 MB"),
        (lambda: run_of({f"f{n}": "" for n in range(2_000)}), 413, "limit of 2,000 files"),
        (lambda: run_of({"a/" * 33 + "b": ""}), 413, "limit of 32 levels"),
        (lambda: run_of({"repro.yaml": "[" * 101}), 413, "limit of 100 levels"),
        (lambda: run_of({}, terraform="1," * 6_000), 413, "limit of 10,000 characters"),
        (lambda: tar_with("main.tf", bytes(33 * 2**20)), 413, "limit of 32 MB"),
        (lambda: {"data": b"[" * 100_000}, 400, "recursion limit"),
        (lambda: tar_with("../main.tf"), 400, "no '..'"),
        (lambda: tar_with("/main.tf"), 400, "must be relative"),
        (lambda: tar_with("main.tf", type=tarfile.SYMTYPE, linkname="../a"), 400, "is a link"),
        (lambda: tar_with("main.tf", type=tarfile.LNKTYPE, linkname="../a"), 400, "is a link"),
        (lambda: run_of({"a\\..\\..\\b.tf": ""}), 400, "no '..'"),
        (lambda: run_of({"repro.yaml": "steps: [{run: plan, overlay: ../..}]"}), 400, "../.."),
        (lambda: run_of({"repro.yaml": "cluster: ../crd.yaml"}), 400, "../crd.yaml"),
    ],
)
async def test_refused_with_the_cause_and_nothing_stored(client, make, status, detail):
    response = await client.post(JOBS, **make())
    assert (response.status, response.content_type) == (status, "application/problem+json")
    assert detail in (await response.json())["detail"]
    assert await every(client, REPROS) == []


@on_sqlite
async def test_a_pattern_that_would_backtrack_for_ever(client, service):
    hard = files("symptom: {regex: '(a+)+b'}")
    job = await done(client, service, hard, lambda task: "Error: " + "a" * 50_000)
    assert job["result"]["verdict"] == "other"


@on_sqlite
async def test_too_many_cells(client, monkeypatch):
    monkeypatch.setattr(survey, "MOST_CELLS", 100)
    matrix = {"kind": "matrix", "files": FILES, "provider": "all"}
    await accepted(client, json={**matrix, "terraform": "1.10.0..1.11.2"})
    response = await client.post(JOBS, json={**matrix, "terraform": "all"})
    assert response.status == 413
    assert "180 cells; the limit is 100" in (await response.json())["detail"]


async def test_a_full_queue(client, database, monkeypatch):
    monkeypatch.setattr(submit, "MOST_UNFINISHED_JOBS", 3)
    await submit.submit(database, submit.check_submission(repro_files(), Options("run")), priority=1)
    responses = await asyncio.gather(*(client.post(JOBS, **run_of({})) for _ in range(6)))
    assert sorted(response.status for response in responses) == [202] * 3 + [429] * 3
    refused = next(response for response in responses if response.status == 429)
    assert "Retry-After" in refused.headers
    assert "limit of 3 unfinished jobs" in (await refused.json())["detail"]
    await client.post((await every(client, JOBS))[0]["url"] + "/cancel")
    await accepted(client, **run_of({}))
