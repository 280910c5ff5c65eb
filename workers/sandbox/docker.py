"""Sandboxes as Docker containers. The SDK blocks, so every call to it runs in a thread."""

import asyncio
import io
import socket
import tarfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, Self, TypeVar

import docker
from docker.context import ContextAPI
from docker.errors import APIError, DockerException, NotFound
from docker.types import LogConfig, Mount
from docker.utils import kwargs_from_env, parse_host

from bisect_service.domain.errors import Fault
from workers.agent.protocol import AGENT, HOSTNAME, NOBODY, SCRATCH
from workers.sandbox.backend import SandboxSpec

IMAGE = "tfbisect-sandbox"
OWNER_LABEL = "tfbisect.owner"
STANDARD_OUTPUT = 1
T = TypeVar("T")


class Docker:
    """The back end that runs containers, from an image of the root filesystem."""

    def __init__(self, api: docker.APIClient, root: Path) -> None:
        self._api = api
        self._root = root
        self._image = f"{IMAGE}:{root.name}"
        self._importing = asyncio.Lock()

    @classmethod
    async def connect(cls, root: Path) -> Self:
        """Connects to this machine's engine. Raises Fault if there is none."""

        def client() -> docker.APIClient:
            # As for the docker command, DOCKER_HOST comes before the current context.
            address = kwargs_from_env().get("base_url") or ContextAPI.kwargs_from_context().get("base_url")
            if not str(parse_host(address)).startswith("http+unix://"):
                raise DockerException("the engine is not on this machine, so it cannot mount the binaries")
            return docker.APIClient(address, timeout=60)

        return cls(await _in_thread(client), root)

    async def start(self, spec: SandboxSpec) -> "DockerConnection":
        async with self._importing:  # each time, since images get pruned
            await _in_thread(self._import_image)
        container = await _in_thread(lambda: self._create(spec))
        try:
            attached = await _in_thread(lambda: self._attach_and_start(container))
        except Fault:
            await self.remove(container)
            raise
        return DockerConnection(self, container, *await asyncio.open_unix_connection(sock=attached))

    async def sweep(self, owner: str) -> None:
        """Removes a killed process's containers.

        One that was created but never started would otherwise stay, since it has no input to close.
        """
        label = {"label": f"{OWNER_LABEL}={owner}"}
        for container in await _in_thread(lambda: self._api.containers(all=True, filters=label)):
            await self.remove(container["Id"])

    async def remove(self, container: str) -> None:
        def remove() -> None:
            with suppress(NotFound):
                try:
                    self._api.remove_container(container, force=True)
                except APIError:  # it is removing itself
                    self._api.wait(container, timeout=10, condition="removed")

        with suppress(Fault):  # the engine is gone, and its containers with it
            await _in_thread(remove)

    def _import_image(self) -> None:
        if self._api.images(self._image, quiet=True):
            return

        def owned_by_root(member: tarfile.TarInfo) -> tarfile.TarInfo:
            member.uid = member.gid = 0
            return member

        archive = io.BytesIO()
        with tarfile.open(fileobj=archive, mode="w") as tar:
            tar.add(self._root, ".", filter=owned_by_root)
        self._api.import_image_from_data(archive.getvalue(), repository=IMAGE, tag=self._root.name)

    def _create(self, spec: SandboxSpec) -> str:
        limits = spec.limits
        # Backstops. The agent's watchdog acts long before, and can say which limit was passed.
        memory = 2 * limits.memory + limits.scratch_size
        # Docker empties the image's own, and `localhost` would then be unknown.
        read_only = {**spec.read_only, "/etc/hosts": self._root / "etc/hosts"}
        host = self._api.create_host_config(
            auto_remove=True,
            cap_drop=["ALL"],
            # The agent sets no-new-privileges itself. Ubuntu's snap of Docker cannot start with that option.
            network_mode="none",
            ipc_mode="none",  # no /dev/shm
            read_only=True,
            init=False,
            log_config=LogConfig(type="none"),
            mem_limit=memory,
            memswap_limit=memory,
            pids_limit=4 * limits.processes + 2048,
            tmpfs={SCRATCH: f"exec,mode=1777,size={limits.scratch_size}", "/dev/mqueue": "ro", "/sys": "ro"},
            mounts=[
                Mount(inside, str(source), type="bind", read_only=inside in read_only)
                for inside, source in {**read_only, **spec.writable}.items()
            ],
        )
        created = self._api.create_container(
            self._image,
            spec.command,
            user=f"{NOBODY}:{NOBODY}",
            hostname=HOSTNAME,
            working_dir=AGENT,
            stdin_open=True,  # and, as it is not detached, closed for good when we hang up
            network_disabled=True,
            labels={OWNER_LABEL: spec.owner},
            host_config=host,
            use_config_proxy=False,
        )
        return str(created["Id"])

    def _attach_and_start(self, container: str) -> socket.socket:
        streams = {"stdin": 1, "stdout": 1, "stderr": 1, "stream": 1}
        attached: Any = self._api.attach_socket(container, streams)
        with attached._response, attached._sock as connection:
            self._api.start(container)
            own: socket.socket = connection.dup()
        return own


class DockerConnection:
    """A Connection through the socket that is attached to a container."""

    def __init__(
        self, engine: Docker, container: str, output: asyncio.StreamReader, input: asyncio.StreamWriter
    ) -> None:
        self._engine = engine
        self._container = container
        self._output, self._input = output, input
        self._unread = bytearray()
        self._errors = b""

    def write(self, data: bytes) -> None:
        self._input.write(data)

    async def read(self, size: int) -> bytes:
        while len(self._unread) < size:  # the engine frames each piece with its stream and its length
            header = await self._output.readexactly(8)
            piece = await self._output.readexactly(int.from_bytes(header[4:]))
            if header[0] == STANDARD_OUTPUT:
                self._unread += piece
            else:
                self._errors += piece
        data = bytes(self._unread[:size])
        del self._unread[:size]
        return data

    async def close(self) -> str:
        self._input.transport.abort()
        await self._engine.remove(self._container)
        return self._errors.decode(errors="replace")


async def _in_thread(call: Callable[[], T]) -> T:
    try:
        return await asyncio.to_thread(call)
    except (DockerException, OSError) as error:
        raise Fault(f"Docker: {error}") from error
