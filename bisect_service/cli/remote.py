"""A job done by a running service."""

import asyncio
import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from typing import Any, Self

import aiohttp
from msgspec import ValidationError
from yarl import URL

from bisect_service.addresses import proxy_for, without_passwords
from bisect_service.cli.interrupts import run_interruptibly
from bisect_service.cli.progress import Progress
from bisect_service.domain.errors import Fault, InputError
from bisect_service.domain.job import ACTIVE, Job, job_from_json
from bisect_service.domain.options import Options
from bisect_service.repro.files.archive import pack
from bisect_service.repro.model import Files
from bisect_service.settings import Settings

MAX_CONNECT_SECONDS = 10
MAX_SILENCE_SECONDS = 120
MAX_RECONNECTS = 30
MAX_EVENT_BYTES = 64 * 2**20


class Client:
    def __init__(self, server: str) -> None:
        self._base = _base_url(server)
        self._session = aiohttp.ClientSession(
            timeout=aiohttp.ClientTimeout(connect=MAX_CONNECT_SECONDS, sock_read=MAX_SILENCE_SECONDS),
            proxy=proxy_for(str(self._base)),
            read_bufsize=MAX_EVENT_BYTES,
            headers=_credentials(self._base),
            middlewares=[_no_redirects],
        )

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._session.close()

    async def call(self, method: str, path: str, **request: Any) -> Any:
        """`path` is as the service gives it, from its own root."""
        relative = URL(path)
        url = (self._base / relative.path.lstrip("/")).with_query(relative.query)
        try:
            async with self._session.request(method, url, **request) as response:
                await _raise_problem(response)
                return await response.json() if response.status != 204 else None
        except (aiohttp.ClientError, TimeoutError) as error:
            # The words of an address that cannot be parsed may hold a password anywhere.
            cause = "the proxy's address is not valid" if isinstance(error, ValueError) else error
            raise Fault(without_passwords(f"no answer from the service at {self._base}: {cause}")) from None

    async def follow(self, job_id: str, progress: Progress) -> Job:
        """Until the job ends. It is cancelled if this is, or if no one reads the progress any more."""
        try:
            return await _follow(self._session, self._base / "api/v1/jobs" / job_id, progress)
        except (asyncio.CancelledError, BrokenPipeError):
            with suppress(Fault, InputError):
                await self.call("POST", f"/api/v1/jobs/{job_id}/cancel")
            raise


def call_once(server: str, method: str, path: str, **request: Any) -> Any:
    async def call() -> Any:
        async with Client(server) as client:
            return await client.call(method, path, **request)

    return run_interruptibly(call())


async def submit_remotely(server: str, progress: Progress, **request: Any) -> Job:
    async with Client(server) as client:
        return await client.follow((await client.call("POST", "/api/v1/jobs", **request))["id"], progress)


async def do_remotely(
    server: str,
    files: Files,
    notes: Sequence[str],
    options: Options,
    progress: Progress,
    folder: str | None = None,
) -> Job:
    """Has a service do a job, and follows it to its end."""
    job = await submit_remotely(server, progress, data=form_of(files, asdict(options) | {"folder": folder}))
    if job.result is None:
        return job
    # What was left out here never reached the service.
    return replace(job, result=replace(job.result, notes=list(dict.fromkeys([*notes, *job.result.notes]))))


def _base_url(server: str) -> URL:
    with suppress(ValueError):
        url = URL(server if "://" in server else f"http://{server}")
        # After a / or # in a password, the user's name would be taken for the host.
        if url.scheme in ("http", "https") and url.host and "@" not in str(url.relative()):
            return url
    shown = server.rpartition("@")[2]
    raise InputError(f"--server {shown!r} is not an address such as http://127.0.0.1:8080")


def _credentials(base: URL) -> dict[str, str]:
    token = Settings.from_environment().token
    if token is None:
        return {}
    if not (token.isascii() and token.isprintable()):
        raise InputError(
            "TFBISECT_TOKEN is not a token: it has a line break or a character that is not ASCII"
        )
    if base.user or base.password:
        raise InputError("give either TFBISECT_TOKEN or a user in the --server address, not both")
    return {"Authorization": f"Bearer {token}"}


async def _no_redirects(
    request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
) -> aiohttp.ClientResponse:
    """The token and the repro go to the address that the user named, and to no other."""
    response = await send(request)
    if response.status in range(300, 400):
        response.close()
        location = without_passwords(response.headers.get("Location", ""))
        raise InputError(f"the server redirects to {location!r}; give --server its final address")
    return response


def form_of(files: Files, fields: Mapping[Any, object]) -> aiohttp.FormData:
    """The upload of a repro's files with a job's options. An option with several values is repeated."""
    form = aiohttp.FormData()
    for name, given in fields.items():
        values = given if isinstance(given, tuple) else [given]
        for value in values:
            if value is not None:
                form.add_field(name, str(value))
    form.add_field("archive", pack(files), filename="repro.tar.gz")
    return form


async def _follow(session: aiohttp.ClientSession, job_url: URL, progress: Progress) -> Job:
    """Outlasts a restart of the service: the job is in its database."""
    failures = 0
    while failures < MAX_RECONNECTS:
        with suppress(aiohttp.ClientError, Fault):
            async with session.get(job_url / "events") as response:
                await _raise_problem(response)
                async for line in response.content:
                    if line.startswith(b"data: ") and line.endswith(b"\n"):
                        failures = 0
                        job = _read_job(line.removeprefix(b"data: "))
                        if job.state not in ACTIVE:
                            return job
                        progress.update(job.progress)
        failures += 1
        await asyncio.sleep(1)
    raise Fault(f"lost the service; the job is at {job_url.with_user(None)}")


def _read_job(event: bytes) -> Job:
    try:
        return job_from_json(json.loads(event))
    except ValidationError as error:
        raise InputError(
            f"the service runs another release of tfbisect; upgrade the older ({error})"
        ) from None


async def _raise_problem(response: aiohttp.ClientResponse) -> None:
    if response.ok:
        return
    if response.content_type != "application/problem+json":
        raise Fault(f"{response.url} answered {response.status} {response.reason}; is it a tfbisect service?")
    detail = (await response.json())["detail"]
    if response.status == 401:
        detail += ", and TFBISECT_TOKEN passes it"
    raise (InputError if response.status < 500 else Fault)(detail)
