import asyncio

import pytest
from sqlalchemy import func, select

from bisect_service.store import deletion, tasks
from bisect_service.store.database import Database
from bisect_service.store.tables import metadata
from tests.scripted import BUG, perform
from tests.web.calls import (
    CELLS,
    FILES,
    JOBS,
    REPROS,
    accepted,
    complete,
    done,
    every,
    fetched,
    files,
    on_sqlite,
    reduced,
    started,
)


async def tables_with_rows(database):
    async with database.reading() as connection:
        tables = metadata.tables.items()
        return {
            name for name, table in tables if await connection.scalar(select(func.count()).select_from(table))
        }


async def deleted(client, url):
    assert (await client.delete(url)).status == 204
    assert ((await client.get(url)).status, (await client.delete(url)).status) == (404, 404)


async def test_a_jobs_runs_outlive_it_but_not_its_repro(client, service):
    job = await done(client, service)
    await client.patch(f"{REPROS}/{job['repro']}", json={"public": True})
    await deleted(client, job["url"])
    (run,) = (await fetched(client, f"{CELLS}/{job['result']['id']}"))["runs"]
    assert (run["job"], run["output"][0]["output"]) == (None, BUG)
    await deleted(client, f"{REPROS}/{job['repro']}")
    assert await tables_with_rows(service.database) == set()
    assert (await client.post(JOBS, json={"kind": "run", "repro": job["repro"]})).status == 400
    assert (await done(client, service))["result"]["cached"] is False


async def test_shared_output_goes_with_the_last_repro_that_has_it(client, service):
    first, *others = [await done(client, service, files(f"title: t{n}")) for n in range(4)]
    for other in others:
        await deleted(client, other["url"])
    await deleted(client, f"{REPROS}/{first['repro']}")
    assert len((await fetched(client, f"{CELLS}/{first['result']['id']}"))["runs"]) == 1
    await asyncio.gather(*(deleted(client, f"{REPROS}/{other['repro']}") for other in others))
    assert await tables_with_rows(service.database) == set()


async def test_a_run_that_ends_after_its_repro_was_deleted_stores_nothing(client, service):
    job = await accepted(client, json={"kind": "matrix", "terraform": "all", "files": FILES})
    await started(service, job["id"])
    task = await tasks.claim(service.database, 60, None)
    await deleted(client, f"{REPROS}/{job['repro']}")
    await perform(service.database, task, lambda task: BUG)
    assert await tables_with_rows(service.database) == set()


@on_sqlite
@pytest.mark.parametrize("way", ["api", "page", "another process"])
async def test_nothing_of_a_deleted_repro_can_be_read_in_sqlites_files(client, service, settings, way):
    def stored_bytes():
        return b"".join(path.read_bytes() for path in settings.home.glob("tfbisect.db*"))

    await done(client, service, files("title: stays"))
    job = await done(
        client, service, files("title: CANARY") | {"a.tf": "locals {}"}, lambda task: "Error: CANARY"
    )
    assert (await client.post(f"/repros/{job['repro']}/watch")).ok
    archive = await (await client.get(f"{REPROS}/{job['repro']}/archive")).read()
    assert b"CANARY" in stored_bytes() and archive in stored_bytes()
    if way == "api":
        await deleted(client, f"{REPROS}/{job['repro']}")
    elif way == "page":
        assert (await client.post(f"/repros/{job['repro']}/delete")).ok
    else:
        async with Database(settings.database_url) as other:
            await deletion.delete_repro(other, job["repro"])
    assert b"CANARY" not in stored_bytes() and archive not in stored_bytes()
    assert [each["title"] for each in await every(client, REPROS)] == ["stays"]


@pytest.mark.parametrize("earlier", ["nothing", "a stopped import", "an import under way"])
async def test_drafts_go_with_the_repro_that_they_became(client, service, earlier):
    def trial(task):
        return {
            "files": {"main.tf": "locals {}", "repro.yaml": "steps: [plan]"},
            "assumed": [],
            "missing": [],
            "reproduces": True,
        }

    asked = {"kind": "import", "report": f"Terraform v1.10.2\n```hcl\n{FILES['main.tf']}```"}
    imports = [await accepted(client, json=asked) for _ in range(1 if earlier == "nothing" else 2)]
    if earlier == "a stopped import":
        await client.post(imports.pop(0)["url"] + "/cancel")
    for job in imports:
        await complete(service, job["id"], trial)
    finished = await fetched(client, imports[0]["url"])
    assert finished["repro"] != imports[0]["repro"]
    await deleted(client, f"{REPROS}/{finished['repro']}")
    assert await tables_with_rows(service.database) == set()


async def test_a_reduced_copy_goes_with_its_original_unless_it_has_been_used(client, service):
    large = FILES | {"more.tf": "locals {}"}
    job = await reduced(client, service, large, FILES)
    await deleted(client, f"{REPROS}/{job['repro']}")
    assert await tables_with_rows(service.database) == set()
    job = await reduced(client, service, large, FILES)
    small = await done(client, service)
    await deleted(client, f"{REPROS}/{job['repro']}")
    assert [each["id"] for each in await every(client, REPROS)] == [small["repro"]]


async def test_a_reduced_copy_takes_the_job_and_the_finding_that_hold_its_files(client, service):
    job = await reduced(client, service, FILES | {"more.tf": "locals {}"}, FILES)
    assert (await client.delete(f"{REPROS}/1")).status == 404
    assert "operation_results" in await tables_with_rows(service.database)
    await deleted(client, f"{REPROS}/{job['result']['repro']}")
    assert {"jobs", "operation_results"}.isdisjoint(await tables_with_rows(service.database))
    await deleted(client, f"{REPROS}/{job['repro']}")
    assert await tables_with_rows(service.database) == set()
