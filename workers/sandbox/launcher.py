"""Chooses a back end, and owns the sandboxes of one process and the folder that links them."""

import asyncio
import fcntl
import importlib
import os
import shutil
import uuid
from contextlib import ExitStack, suppress
from pathlib import Path

from bisect_service.errors import Fault, NoSandbox
from bisect_service.settings import SANDBOXES, Settings
from workers.agent.protocol import LINK, RUNTIME, TOOLS, Limits
from workers.sandbox.backend import Backend, Connection, Spec
from workers.sandbox.bubblewrap import Bubblewrap
from workers.sandbox.rootfs import ensure_root
from workers.sandbox.sandbox import Sandbox
from workers.toolchains.cache import Toolchains

NO_SANDBOX = "no sandbox works on this machine: "
ADVICE = {
    "docker": "install and start Docker Engine, with access for this user",
    "bubblewrap": "allow unprivileged user namespaces, which bubblewrap needs",
}


class Launcher:
    def __init__(
        self, settings: Settings, toolchains: Toolchains, limits: Limits, cluster_limits: Limits
    ) -> None:
        self._candidates = (settings.sandbox,) if settings.sandbox else SANDBOXES
        self._toolchains = toolchains
        self._limits = {"runner": limits, "cluster": cluster_limits}
        self._folder = settings.cache / "sandbox"
        self._own = self._folder / "running" / uuid.uuid4().hex
        self._held = ExitStack()
        self._choice: asyncio.Task[Backend] | None = None
        self._sandboxes: set[Sandbox] = set()
        self._closed = False

    async def backend(self) -> Backend:
        """The first that can start a sandbox. A failure is not remembered."""
        if self._choice is None or (self._choice.done() and self._choice.exception()):
            self._choice = asyncio.create_task(self._choose())
        return await asyncio.shield(self._choice)

    def start(self, role: str) -> Sandbox:
        async def connect() -> Connection:
            return await self._connect(await self.backend(), role, name)

        if self._closed:
            raise Fault("the worker is shutting down")
        name = uuid.uuid4().hex
        sandbox = Sandbox(name, connect)
        self._sandboxes.add(sandbox)
        sandbox.life.add_done_callback(lambda _: self._forget(sandbox))
        return sandbox

    async def sweep(self) -> None:
        """Looks again for what dead processes left. The first look comes with the first sandbox."""
        if any(folder != self._own for folder in self._own.parent.glob("*")):
            await self._sweep(await self.backend())

    async def close(self) -> None:
        self._closed = True
        for sandbox in self._sandboxes:
            sandbox.close()
        tasks: list[asyncio.Task[object]] = [sandbox.life for sandbox in self._sandboxes]
        if self._choice:
            self._choice.cancel()
            tasks.append(self._choice)
        await asyncio.gather(*tasks, return_exceptions=True)
        shutil.rmtree(self._own, ignore_errors=True)
        self._held.close()

    def _forget(self, sandbox: Sandbox) -> None:
        self._sandboxes.discard(sandbox)
        shutil.rmtree(self._own / "links" / sandbox.name, ignore_errors=True)

    async def _connect(self, backend: Backend, role: str, name: str) -> Connection:
        read_only = {RUNTIME: await self._toolchains.runtime(), TOOLS: self._toolchains.tools_dir}
        writable = {}
        if role == "cluster":
            writable[LINK] = self._own / "links"
        else:
            read_only[LINK] = self._own / "links" / name
            read_only[LINK].mkdir()
            read_only[LINK].chmod(0o777)  # a cluster's user makes a socket here; the folder above is private
        return await backend.start(Spec(role, self._own.name, self._limits[role], read_only, writable))

    async def _choose(self) -> Backend:
        try:
            self._claim_folder()
            root = await asyncio.to_thread(ensure_root, self._folder, await self._toolchains.runtime())
        except OSError as error:
            raise Fault(f"cannot prepare a sandbox in {self._folder}: {error}") from error
        reasons = []
        for name in self._candidates:
            try:
                backend = await (self._docker(root) if name == "docker" else self._bubblewrap(root))
            except NoSandbox as reason:
                reasons.append(f"{ADVICE[name]} ({reason})")
            else:
                await self._sweep(backend)
                return backend
        raise NoSandbox(NO_SANDBOX + "; or ".join(reasons))

    async def _docker(self, root: Path) -> Backend:
        await asyncio.to_thread(importlib.import_module, "docker")
        from workers.sandbox.docker import Docker

        try:
            return await Docker.connect(root)
        except Fault as fault:
            raise NoSandbox(str(fault)) from fault

    async def _bubblewrap(self, root: Path) -> Backend:
        backend = Bubblewrap(await self._toolchains.bubblewrap(), root)
        name = uuid.uuid4().hex
        trial = Sandbox(name, lambda: self._connect(backend, "runner", name))
        try:
            await trial.call("end")
        except Fault as fault:
            raise NoSandbox(str(fault)) from fault
        finally:
            trial.close()
            await trial.life
        return backend

    def _claim_folder(self) -> None:
        """The lock, which dies with this process, tells others that the folder is in use."""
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
                _lock(
                    self._own.parent, briefly, fcntl.LOCK_EX
                )  # no folder is between its making and its lock
                for folder in self._own.parent.iterdir():
                    with suppress(OSError):
                        _lock(folder, held, fcntl.LOCK_EX | fcntl.LOCK_NB)
                        abandoned.append(folder)
            for folder in abandoned:
                await backend.sweep(folder.name)
                shutil.rmtree(folder, ignore_errors=True)


def _lock(folder: Path, until: ExitStack, how: int) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    until.callback(os.close, descriptor)
    fcntl.flock(descriptor, how)
