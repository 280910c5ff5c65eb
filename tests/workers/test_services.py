"""A second backing service, beside the cluster, with no change to the runner."""

import shutil
from contextlib import asynccontextmanager
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.workers import echo_agent
from tests.workers.lab import open_lab
from workers import agent, runner
from workers.sandbox import rootfs
from workers.services.protocol import ServiceAccess
from workers.services.registry import backing_services

SCRIPT = """
import os, socket, ssl
for port in (7001, 7002):
    print(socket.create_connection(("127.0.0.1", port)).recv(100).decode())
print(open("echo.conf").read(), os.environ["ECHO"], os.environ["OVERRIDDEN"])
print(ssl.get_server_certificate(("127.0.0.1", 6443)).split()[0], os.path.exists("kubeconfig"))
"""


class EchoLease:
    disturbed = False
    access = ServiceAccess(
        echo_agent.PORTS, "ticket", {"echo.conf": b"file"}, {"ECHO": "variable", "OVERRIDDEN": "service"}
    )

    async def set_up(self):
        return None

    def takes(self, step):
        return False

    async def observed(self, entry):
        return entry


class EchoService:
    memory = 0

    def __init__(self, launcher):
        self._sandbox = launcher.start_service("workers.agent.echo_agent:EchoAgent")

    def is_wanted(self, experiment):
        return "wants-echo" in experiment.files

    @asynccontextmanager
    async def lease(self, needs, runner):
        await runner.started()
        await self._sandbox.call("admit", runner_name=runner.sandbox.name, ticket=EchoLease.access.ticket)
        yield EchoLease()
        await self._sandbox.call("dismiss", runner_name=runner.sandbox.name)


@pytest.fixture
def echo_is_registered(tmp_path, monkeypatch):
    package = shutil.copytree(Path(agent.__file__).parent, tmp_path / "agent")
    shutil.copy(echo_agent.__file__, package)
    monkeypatch.setattr(rootfs, "agent", SimpleNamespace(__file__=package / "__init__.py"))

    def with_echo(launcher, slots):
        return [EchoService(launcher), *backing_services(launcher, slots)]

    monkeypatch.setattr(runner, "backing_services", with_echo)


@pytest.mark.real
async def test_a_cell_gets_the_ports_files_and_variables_of_each_service_that_it_wants(
    settings, echo_is_registered
):
    async with open_lab(replace(settings, sandbox="bubblewrap", slots=1)) as lab:
        for number in (1, 2):
            seen = await lab.python(
                SCRIPT,
                files={"wants-echo": ""},
                steps=[{"run": "apply", "env": {"OVERRIDDEN": "step"}}],
                reported={"kubernetes": "1.32.3"},
            )
            assert seen == [f"first {number}", f"second {number}", "file variable step", "-----BEGIN True"]
        assert await lab.script("echo ${ECHO-unset}; grep -c ' 0A ' /proc/net/tcp; true") == ["unset", "0"]
