"""HTTP as both sources need it: mirrors, redirects, rate limits, transient errors, and limits."""

import asyncio
import hashlib
import io
import time
from collections.abc import Awaitable, Callable, Mapping
from email.utils import mktime_tz, parsedate_tz
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO
from urllib.parse import urljoin, urlsplit

from bisect_service.addresses import proxy_for
from bisect_service.domain.errors import Fault
from workers.toolchains.disk import check_disk_takes

if TYPE_CHECKING:
    from aiohttp import ClientError, StreamReader

MAX_DOCUMENT_BYTES = 32 << 20
MAX_DOWNLOAD_BYTES = 1 << 30
MAX_WAIT_SECONDS = 60  # for one address, however many times its host asks for a pause
MAX_SILENCE_SECONDS = 30
MAX_DOWNLOAD_SECONDS = 900
MAX_RETRIES = 3  # after a transient error, with pauses of 1, 2 and 4 s
MAX_REQUESTS = 12  # in one try, with its redirects and the pauses that the host asks for
_REDIRECTS = (301, 302, 303, 307, 308)
_BUSY = (429, 503)

Receiver = Callable[["StreamReader"], Awaitable[None]]


class NotFound(Fault):
    """The host answered 404."""


class Forbidden(Fault):
    """The host answered 403, which some hosts also say of a file that they lack."""


class TransientFault(Fault):
    """A server's error or a dropped connection, which another try may not meet."""


class Fetcher:
    """Gets files over HTTP, from a host's mirror where it has one.

    It takes and reports public addresses only, since a mirror's address can hold a password.
    """

    def __init__(self, mirrors: Mapping[str, str], https_only: bool = True) -> None:
        self._https_only = https_only
        self._mirrors = mirrors
        self._busy_until: dict[str, float] = {}  # by host, so that one answer holds back every request

    def is_mirrored(self, url: str) -> bool:
        return urlsplit(url).netloc in self._mirrors

    async def reach(self, url: str) -> None:
        """Raises unless the host begins to send this file."""
        await self._get(url, lambda body: asyncio.sleep(0))

    async def read(self, url: str) -> bytes:
        document = io.BytesIO()
        await self._get(url, lambda body: _copy(url, body, document, MAX_DOCUMENT_BYTES))
        return document.getvalue()

    async def download(self, url: str, path: Path, algorithm: str, expected: str) -> None:
        """Saves a file, and raises Fault unless its digest under `algorithm` is the expected one."""
        with path.open("w+b") as file:
            await self._get(url, lambda body: _copy(url, body, file, MAX_DOWNLOAD_BYTES, path.parent))
            file.seek(0)
            digest = await asyncio.to_thread(hashlib.file_digest, file, algorithm)
        if digest.hexdigest() != expected.lower():
            raise Fault(f"{url} does not match its published digest")

    async def _get(self, url: str, receive: Receiver) -> None:
        import aiohttp
        from tenacity import AsyncRetrying, retry_if_exception_type, stop_after_attempt, wait_exponential

        tries = AsyncRetrying(
            sleep=asyncio.sleep,
            retry=retry_if_exception_type(TransientFault),
            stop=stop_after_attempt(1 + MAX_RETRIES),
            wait=wait_exponential(),
            reraise=True,
        )
        try:
            async with asyncio.timeout(MAX_DOWNLOAD_SECONDS):
                async for attempt in tries:
                    with attempt:
                        try:
                            await self._try(url, receive)
                        except aiohttp.ClientError as error:
                            raise _fault_of(url, error) from None
        except TimeoutError:
            raise Fault(f"{url} took too long") from None

    async def _try(self, url: str, receive: Receiver) -> None:
        import aiohttp
        from yarl import URL

        timeout = aiohttp.ClientTimeout(connect=MAX_SILENCE_SECONDS, sock_read=MAX_SILENCE_SECONDS)
        deadline = time.monotonic() + MAX_WAIT_SECONDS
        address, refusals = self._route(url), 0
        async with aiohttp.ClientSession(timeout=timeout) as session:
            for _ in range(MAX_REQUESTS):
                host = _origin(address)[1]
                await self._wait_for(host, deadline)
                # Download links are signed, so they are sent as they are spelt.
                async with session.get(
                    URL(address, encoded=True), allow_redirects=False, proxy=proxy_for(address)
                ) as response:
                    if response.status in _REDIRECTS and "Location" in response.headers:
                        address = self._route(urljoin(address, response.headers["Location"]))
                    elif response.status in _BUSY:
                        pause = _retry_after(response.headers.get("Retry-After", ""), 2**refusals)
                        self._busy_until[host] = time.monotonic() + pause
                        refusals += 1
                    elif response.status == 200:
                        return await receive(response.content)
                    else:
                        raise _kind_of(response.status)(f"{url} answered {response.status} {response.reason}")
        raise Fault(f"{url} still redirects or is busy after {MAX_REQUESTS} requests")

    async def _wait_for(self, host: str, deadline: float) -> None:
        while (pause := self._busy_until.get(host, 0) - time.monotonic()) > 0:
            if self._busy_until[host] > deadline:
                raise Fault(f"{host} is limiting requests; try again in {pause:.0f} s")
            await asyncio.sleep(pause)

    def _route(self, url: str) -> str:
        """Returns the address to ask in place of a public one. Raises Fault if that is not safe."""
        parts = urlsplit(url)
        mirror = self._mirrors.get(parts.netloc)
        if mirror and not url.startswith(f"{mirror}/"):
            return mirror + parts._replace(scheme="", netloc="").geturl()
        # Registries and redirects choose addresses, and only the operator may choose a plain one.
        is_mirror = _origin(url) in map(_origin, self._mirrors.values())
        if self._https_only and parts.scheme != "https" and not is_mirror:
            raise Fault(f"an address on {_origin(url)[1]} is not HTTPS")
        return url


async def _copy(
    url: str, body: "StreamReader", file: BinaryIO, max_bytes: int, folder: Path | None = None
) -> None:
    """Writes a body to a file, which is in `folder` unless it is in memory."""
    file.seek(0)
    file.truncate()  # an earlier try may have left a part
    async for chunk in body.iter_any():
        if body.total_bytes > max_bytes:
            raise Fault(f"{url} is larger than the limit of {max_bytes >> 20} MiB")
        if folder:
            check_disk_takes(len(chunk), folder)
        file.write(chunk)


def _kind_of(status: int) -> type[Fault]:
    if status >= 500 or status == 408:
        return TransientFault
    return {403: Forbidden, 404: NotFound}.get(status, Fault)


def _fault_of(url: str, error: "ClientError") -> Fault:
    """Words a client error as a Fault. Most of aiohttp's messages quote the whole address, or the proxy's."""
    import aiohttp

    match error:
        case TimeoutError():
            return Fault(f"{url} took too long: nothing came for {MAX_SILENCE_SECONDS} s")
        case aiohttp.ClientHttpProxyError():
            kind = TransientFault if error.status >= 500 else Fault
            return kind(f"{url} could not be reached: the proxy answered {error.status} {error.message}")
        case aiohttp.ClientConnectorError():  # not tried again, so that working offline stays quick
            return Fault(f"{url} could not be reached: {error}")
        case aiohttp.ClientPayloadError() | aiohttp.ClientConnectionError():
            return TransientFault(f"{url} was cut short")
    return Fault(f"{url} could not be reached: {type(error).__name__}")


def _origin(url: str) -> tuple[str, str]:
    parts = urlsplit(url)
    return parts.scheme, parts.netloc.rpartition("@")[2]


def _retry_after(header: str, otherwise: float) -> float:
    if header.isdecimal():
        return float(header)
    date = parsedate_tz(header)
    return mktime_tz(date) - time.time() if date else otherwise
