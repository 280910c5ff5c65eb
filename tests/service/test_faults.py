"""Whatever is killed or restarted, each job ends with the right answer and no finished run is repeated."""

import asyncio
import os
import time
from contextlib import suppress
from pathlib import Path

import docker
import pytest
from dramatiq import Message
from sqlalchemy import text

from bench import services
from bisect_service.store.database import Database
from tests.service.conftest import call, ended, eventually, expire_leases
from workers.queue.notifier import redis_broker

RELEASES = ["1.5.7", "1.9.8", "1.10.2"]
SLEEP = f"sleep 1.2{os.getpid():07}"  # unlike that of any other test process on this machine
MAIN = f'resource "terraform_data" "a" {{\n  provisioner "local-exec" {{\n    command = "{SLEEP}"\n  }}\n}}\n'
JOB = {
    "kind": "matrix",
    "terraform": ",".join(RELEASES),
    "files": {"main.tf": MAIN, "repro.yaml": "reported: {terraform: 1.5.7}\nsteps: [apply]\n"},
}


def sleepers():
    """The sleeping processes of this test's cells, seen from the host whichever sandbox they are in."""
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        try:
            if (process / "cmdline").read_bytes().replace(b"\0", b" ").strip().endswith(SLEEP.encode()):
                found.append(process)
        except OSError:
            continue
    return found


def sandbox_folders(process, cache):
    """The folders of sandboxes that a worker holds open, which tells them from those of other tests."""
    held = set()
    for descriptor in Path(f"/proc/{process.pid}/fd").iterdir():
        with suppress(OSError):  # it was closed meanwhile
            held.add(descriptor.readlink())
    return {path for path in held if path.parent == cache / "sandbox/running"}


def rows(url, sql):
    async def read():
        async with Database(url) as database:
            return await database.rows(text(sql))

    return asyncio.run(read())


@pytest.fixture
def shared(site, postgresql_url, redis):
    site.settings |= {"database_url": postgresql_url, "broker_url": redis.url, "sandbox": "bubblewrap"}
    return site


def submit(base):
    return call(f"{base}/api/v1/jobs", JOB)["url"]


def in_the_second_cell(site):
    eventually(lambda: rows(site.settings["database_url"], "SELECT id FROM runs"))
    eventually(sleepers)


def check(site, job, lost=0):
    assert [(cell["terraform"], cell["verdict"], cell["runs"]) for cell in job["result"]["cells"]] == [
        (release, "good", 1) for release in RELEASES
    ]
    faults = rows(site.settings["database_url"], "SELECT fault FROM runs WHERE fault IS NOT NULL")
    assert [row["fault"] for row in faults] == ["the worker that ran this cell was lost"] * lost


@pytest.mark.parametrize(("victim", "sandbox_name"), [("worker", "docker"), ("serve", "bubblewrap")])
def test_a_process_killed_in_mid_cell(shared, victim, sandbox_name, docker_answers):
    if sandbox_name == "docker" and not docker_answers:
        pytest.skip("no Docker engine answers")
    serve = ("serve", "--port", str(services.free_port()))
    killed, base = shared.start(
        *serve, *(["--no-workers"] if victim == "worker" else []), sandbox=sandbox_name
    )
    if victim == "worker":
        killed, _ = shared.start("worker", sandbox=sandbox_name)
    url = base + submit(base)
    in_the_second_cell(shared)
    (folder,) = sandbox_folders(killed, shared.settings["cache"])
    killed.kill()
    killed.wait()
    eventually(lambda: not sleepers(), 5)
    if victim == "serve":  # it is enough that the other case waits for a lease to run out
        expire_leases(shared.settings["database_url"])
    shared.start(*(serve if victim == "serve" else ["worker"]), sandbox=sandbox_name)
    check(shared, ended(url), lost=1)
    assert not folder.exists()
    if sandbox_name == "docker":
        assert not docker.from_env().containers.list(
            all=True, filters={"label": f"tfbisect.owner={folder.name}"}
        )


def test_redis_restarts_empty_and_messages_come_twice(shared, redis):
    _, base = shared.start("serve", "--port", "0", "--no-workers")
    shared.start("worker")
    shared.start("worker")
    redis.stop()
    try:
        url = base + submit(base)
        eventually(sleepers)
    finally:
        redis.start()
    broker = redis_broker(redis.url, [])
    for message in [Message("default", actor, (), {}, {}) for actor in ("plan_jobs", "run_cells")] * 10:
        broker.enqueue(message)
    check(shared, ended(url))
    eventually(lambda: not broker.client.llen("tfbisect:default"))


def test_postgresql_restarts_while_a_cell_finishes(shared, postgresql):
    _, base = shared.start("serve", "--port", "0", "--no-workers")
    shared.start("worker")
    url = base + submit(base)
    in_the_second_cell(shared)
    postgresql.stop()
    try:
        eventually(lambda: not sleepers())
        time.sleep(1)  # the cell has ended, and has nowhere to be stored
        with pytest.raises(OSError, match="503"):
            call(url)
    finally:
        postgresql.start()
    check(shared, ended(url))
