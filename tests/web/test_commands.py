"""The real command, server, workers and sandbox."""

import asyncio
import json
import secrets
import subprocess
from contextlib import suppress
from pathlib import Path

import aiohttp
import pytest
from aiohttp import web

from bench.harness import PROGRAM, Installation
from bisect_service.cli.remote import do_remotely
from bisect_service.domain.errors import InputError
from bisect_service.domain.options import Options
from tests.scripted import repro_files
from tests.web.calls import REPROS, accepted, every, fetched

SPEC = "reported: {terraform: 1.10.2}\nsteps: [apply]\n"


@pytest.fixture
def tfbisect(settings):
    return Installation(str(settings.home), cache=str(settings.cache))


def is_running(argument):
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        with suppress(OSError):
            if path.read_bytes() == f"sleep\0{argument}\0".encode():
                return True
    return False


async def until(condition):
    async with asyncio.timeout(300):
        while not condition():
            await asyncio.sleep(0.05)


@pytest.mark.real
async def test_cancel_and_delete_stop_running_cells(tfbisect):
    async def stop(client, method, url):
        seconds = f"900.{secrets.randbelow(10**9)}"
        provisioner = f'provisioner "local-exec" {{ command = "sleep {seconds}" }}'
        main = f'resource "terraform_data" "a" {{\n{provisioner}\n}}'
        sent = {"main.tf": main, "repro.yaml": SPEC + "timeout: 1000"}
        job = await accepted(client, json={"kind": "run", "files": sent})
        await until(lambda: is_running(seconds))
        assert (await client.request(method, url.format(**job))).ok
        await until(lambda: not is_running(seconds))

    with tfbisect.serving() as server:
        async with aiohttp.ClientSession(server) as client:
            ways = ("POST", "{url}/cancel"), ("DELETE", "{url}"), ("DELETE", REPROS + "/{repro}")
            await asyncio.gather(*(stop(client, *way) for way in ways))
            assert [job["state"] for job in await every(client, "/api/v1/jobs")] == ["cancelled"]
            assert len((await fetched(client, REPROS))["items"]) == 2
            assert "tfbisect_runs_total 0.0" in await (await client.get("/metrics")).text()


def test_tokens_from_the_command_line(tfbisect, tmp_path):
    (tmp_path / "repro").mkdir()
    (tmp_path / "repro/main.tf").write_text('output "a" { value = 1 }\n')
    (tmp_path / "repro/repro.yaml").write_text(SPEC)
    create = [PROGRAM, "token", "create", "ci"]
    secret = subprocess.run(create, env=tfbisect.environment, capture_output=True, text=True).stdout
    with tfbisect.serving() as server:
        run = ("run", tmp_path / "repro", "--server", server)
        user = Installation(str(tmp_path / "user"), token=secret)
        assert user(*run)["verdict"] == "good"
        revoked = tfbisect("token", "revoke", "ci")["revoked"]
        with pytest.raises(RuntimeError, match=r"unknown or revoked.*TFBISECT_TOKEN"):
            user(*run)
    listed = tfbisect("token", "list")
    assert [(token["id"], bool(token["revoked_at"])) for token in listed["tokens"]] == [(*revoked, True)]
    assert secret.strip() not in json.dumps(listed)


@pytest.mark.parametrize("status", [302, 307])
async def test_a_redirect_takes_neither_the_token_nor_the_repro(aiohttp_server, monkeypatch, status):
    seen = []

    async def redirect(request):
        seen.append((request.url.port, request.headers["Authorization"]))
        return web.Response(status=status, headers={"Location": str(elsewhere.make_url("/api/v1/jobs"))})

    apps = web.Application(), web.Application()
    for app in apps:
        app.router.add_route("*", "/api/v1/jobs", redirect)
    named, elsewhere = [await aiohttp_server(app) for app in apps]
    monkeypatch.setenv("TFBISECT_TOKEN", "tfb_a")
    with pytest.raises(InputError, match="redirects to"):
        await do_remotely(str(named.make_url("")), repro_files(), (), Options("run"), progress=None)
    assert seen == [(named.port, "Bearer tfb_a")]
