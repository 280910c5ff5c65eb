import asyncio

from sqlalchemy import func, select

from bisect_service.store import tasks
from bisect_service.store.tables import metadata
from tests.scripted import BUG, perform
from tests.web.calls import CELLS, FILES, JOBS, REPROS, accepted, done, fetched, files, started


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
