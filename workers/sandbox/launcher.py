"""Chooses a back end, and owns the sandboxes of one process and the folder that links them."""

import asyncio
import fcntl
import importlib
import os
import shutil
import uuid
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import NamedTuple

from bisect_service.domain.errors import Fault, NoSandbox
from bisect_service.settings import SANDBOXES, Settings
from workers.agent.protocol import LENGTH_BYTES, LINK, RUNTIME, TOOLS, Limits, frame
from workers.sandbox.backend import Backend, Connection, SandboxSpec
from workers.sandbox.bubblewrap import Bubblewrap
from workers.sandbox.rootfs import ensure_root
from workers.sandbox.runner_client import RUNNER_AGENT, RunnerClient
from workers.sandbox.sandbox import Sandbox
from workers.toolchains.cache import Toolchains
from workers.toolchains.runtimes import SHELL, Runtime

NO_SANDBOX = "no sandbox works on this machine: "
ADVICE = {
    "docker": "install and start Docker Engine, with access for this user and to the cache's folder",
    "bubblewrap": (
        "allow unprivileged user namespaces, which bubblewrap needs; on Ubuntu 24.04 and later, give "
        "/usr/bin/bwrap an AppArmor profile or set kernel.apparmor_restrict_unprivileged_userns=0"
    ),
}
# Where AppArmor restricts user namespaces, its profile for bubblewrap covers this path alone.
SYSTEM_BUBBLEWRAP = Path("/usr/bin/bwrap")
MAX_START_SECONDS = 60


class NoEngine(Fault):
    """No Docker engine on this machine answers."""


class _Program(NamedTuple):
    """What a sandbox runs."""

    agent: str
    runtime: Runtime
    # Only for a build: its limits, and the folders that it has in place of a link to any service.
    limits: Limits | None = None
    read_only: Mapping[str, Path] = {}
    writable: Mapping[str, Path] = {}


class Launcher:
    """Starts sandboxes, and closes them all at the end.

    The first sandbox is also the trial of its back end, so that choosing one takes no time.
    """

    def __init__(
        self, settings: Settings, toolchains: Toolchains, limits: Limits, service_limits: Limits
    ) -> None:
        self._candidates = (settings.sandbox,) if settings.sandbox else SANDBOXES
        self._toolchains = toolchains
        self._runner_limits = limits
        self._service_limits = service_limits
        self._folder = settings.cache / "sandbox"
        self._own = self._folder / "running" / uuid.uuid4().hex
        self._held = ExitStack()
        self._chosen: Backend | None = None
        self._preparing: dict[str, asyncio.Task[list[Backend]]] = {}
        self._sandboxes: set[Sandbox] = set()
        self._closed = False

    async def backend(self) -> Backend:
        """Returns the first back end that can start a sandbox. A failure is not remembered."""
        if self._chosen is None:
            trial = self.start_runner()
            try:
                await trial.started()
            finally:
                trial.sandbox.close()
                await asyncio.wait([trial.sandbox.life])
        assert self._chosen
        return self._chosen

    def start_runner(self) -> RunnerClient:
        """Starts, in the background, a sandbox for Terraform to run in."""
        return RunnerClient(self._start(_Program(RUNNER_AGENT, SHELL)))

    def start_builder(
        self, limits: Limits, read_only: Mapping[str, Path], writable: Mapping[str, Path]
    ) -> RunnerClient:
        """Starts, in the background, a compiler's sandbox, with these host folders by their path inside."""
        return RunnerClient(self._start(_Program(RUNNER_AGENT, SHELL, limits, read_only, writable)))

    def start_service(self, agent: str, runtime: Runtime = SHELL) -> Sandbox:
        """Starts, in the background, a backing service's sandbox. `agent` is a class, as module:name."""
        return self._start(_Program(agent, runtime))

    async def sweep(self) -> None:
        """Removes what dead processes left behind. Starting the first sandbox does so too."""
        if any(folder != self._own for folder in self._own.parent.glob("*")):
            await self._sweep(await self.backend())

    async def close(self) -> None:
        self._closed = True
        for sandbox in self._sandboxes:
            sandbox.close()
        for task in self._preparing.values():
            task.cancel()
        lives = [sandbox.life for sandbox in self._sandboxes]
        await asyncio.gather(*lives, *self._preparing.values(), return_exceptions=True)
        shutil.rmtree(self._own, ignore_errors=True)
        self._held.close()

    def _start(self, program: _Program) -> Sandbox:
        if self._closed:
            raise Fault("the worker is shutting down")
        name = uuid.uuid4().hex
        sandbox = Sandbox(name, lambda: self._open(program, name))
        self._sandboxes.add(sandbox)
        sandbox.life.add_done_callback(lambda _: self._forget(sandbox))
        return sandbox

    def _forget(self, sandbox: Sandbox) -> None:
        self._sandboxes.discard(sandbox)
        shutil.rmtree(self._own / "links" / sandbox.name, ignore_errors=True)

    async def _connect(self, backend: Backend, program: _Program, name: str) -> Connection:
        read_only = {
            RUNTIME: await self._toolchains.runtime(program.runtime),
            TOOLS: self._toolchains.tools_dir,
        }
        read_only |= program.read_only
        writable = dict(program.writable)
        if program.limits:
            limits = program.limits
        elif program.agent == RUNNER_AGENT:
            limits = self._runner_limits
            read_only[LINK] = self._own / "links" / name
            read_only[LINK].mkdir(exist_ok=True)
            read_only[LINK].chmod(0o777)  # a service's user makes a socket here; the folder above is private
        else:
            limits = self._service_limits
            writable[LINK] = self._own / "links"
        return await backend.start(SandboxSpec(program.agent, self._own.name, limits, read_only, writable))

    async def _open(self, program: _Program, name: str) -> Connection:
        if program.runtime != SHELL:  # a failure to fetch it says nothing of any back end
            await self._toolchains.runtime(program.runtime)
        if self._chosen is None:
            backend, connection = await self._first_that_starts(program, name)
            self._chosen = self._chosen or backend
            if backend is self._chosen:
                return connection
            await connection.close()  # another sandbox chose first, and all must be of one kind
        return await self._connect(self._chosen, program, name)

    async def _first_that_starts(self, program: _Program, name: str) -> tuple[Backend, Connection]:
        reasons = {}
        for candidate in self._candidates:
            try:
                backends = await self._backends(candidate)
            except NoEngine as reason:
                reasons[candidate] = str(reason)
                continue
            for backend in backends:
                try:
                    return backend, await _once_answering(await self._connect(backend, program, name))
                except (Fault, OSError) as reason:
                    reasons[candidate] = str(reason)
        raise NoSandbox(NO_SANDBOX + "; or ".join(f"{ADVICE[each]} ({why})" for each, why in reasons.items()))

    async def _backends(self, candidate: str) -> list[Backend]:
        """Returns the ways to run one kind of sandbox, prepared once. A failure is not remembered."""
        if self._closed:
            raise Fault("the worker is shutting down")
        task = self._preparing.get(candidate)
        if task is None or (task.done() and task.exception()):
            task = self._preparing[candidate] = asyncio.create_task(self._prepare(candidate))
        return await asyncio.shield(task)

    async def _prepare(self, candidate: str) -> list[Backend]:
        try:
            self._claim_folder()
            root = await asyncio.to_thread(ensure_root, self._folder, await self._toolchains.runtime())
        except OSError as error:
            raise Fault(f"cannot prepare a sandbox in {self._folder}: {error}") from error
        return await (self._docker(root) if candidate == "docker" else self._bubblewrap(root))

    async def _docker(self, root: Path) -> list[Backend]:
        await asyncio.to_thread(importlib.import_module, "docker")
        from workers.sandbox.docker import Docker

        try:
            engine = await Docker.connect(root)
            await self._sweep(engine)
        except Fault as fault:
            raise NoEngine(str(fault)) from fault
        return [engine]

    async def _bubblewrap(self, root: Path) -> list[Backend]:
        backends: list[Backend] = [Bubblewrap(await self._toolchains.bubblewrap(), root)]
        if SYSTEM_BUBBLEWRAP.exists():
            backends.append(Bubblewrap(SYSTEM_BUBBLEWRAP, root))
        await self._sweep(backends[0])
        return backends

    def _claim_folder(self) -> None:
        """Makes and locks this process's folder.

        The lock dies with the process, so others can tell whether the folder is in use.
        """
        if self._own.exists():
            return
        self._own.parent.mkdir(parents=True, exist_ok=True)
        with ExitStack() as briefly:
            _lock(self._own.parent, briefly, fcntl.LOCK_SH)
            self._own.mkdir(0o700)
            _lock(self._own, self._held, fcntl.LOCK_EX)
        (self._own / "links").mkdir()
        (self._own / "links").chmod(0o755)

    async def _sweep(self, backend: Backend) -> None:
        with ExitStack() as held:
            abandoned = []
            with ExitStack() as briefly:
                # While this is held, no other process is between making its folder and locking it.
                _lock(self._own.parent, briefly, fcntl.LOCK_EX)
                for folder in self._own.parent.iterdir():
                    with suppress(OSError):
                        _lock(folder, held, fcntl.LOCK_EX | fcntl.LOCK_NB)
                        abandoned.append(folder)
            for folder in abandoned:
                await backend.sweep(folder.name)
                shutil.rmtree(folder, ignore_errors=True)


async def _once_answering(connection: Connection) -> Connection:
    """Waits for the agent's first reply. Any will do, even one that says that the request is unknown."""
    try:
        async with asyncio.timeout(MAX_START_SECONDS):
            connection.write(frame({"op": "ping", "args": {}}))
            await connection.read(int.from_bytes(await connection.read(LENGTH_BYTES)))
    except BaseException as error:
        last_words = (await connection.close()).strip()
        if isinstance(error, EOFError | OSError):
            raise Fault(f"the sandbox did not start: {last_words[-600:] or 'it gave no answer'}") from error
        raise
    return connection


def _lock(folder: Path, until: ExitStack, how: int) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    until.callback(os.close, descriptor)
    fcntl.flock(descriptor, how)
