"""HTTP as the official hosts need it: mirrors, redirects, rate limits and bounded sizes."""

import asyncio
import hashlib
import io
import time
from collections.abc import Callable, Mapping
from email.utils import mktime_tz, parsedate_tz
from pathlib import Path
from urllib.parse import urljoin, urlsplit

from bisect_service.errors import Fault

MOST_DOCUMENT_BYTES = 32 << 20
MOST_DOWNLOAD_BYTES = 1 << 30
MOST_WAIT_SECONDS = 60  # for one address, however many times its host asks for a pause
_MOST_REQUESTS = 12  # for one address, with its redirects and retries
_SILENCE_SECONDS = 30
_DOWNLOAD_SECONDS = 900
_REDIRECTS = (301, 302, 303, 307, 308)
_BUSY = (429, 503)


class NotFound(Fault):
    """The host answered 404."""


class Fetcher:
    """Takes and reports official addresses only, since a mirror's can hold a password."""

    def __init__(self, mirrors: Mapping[str, str]) -> None:
        self._mirrors = mirrors
        self._busy_until: dict[str, float] = {}  # by host, so that one answer holds back every request

    def is_mirrored(self, url: str) -> bool:
        return urlsplit(url).netloc in self._mirrors

    async def read(self, url: str) -> bytes:
        body = io.BytesIO()
        await self._get(url, body.write, MOST_DOCUMENT_BYTES)
        return body.getvalue()

    async def download(self, url: str, path: Path, algorithm: str, expected: str) -> None:
        digest = hashlib.new(algorithm)
        with path.open("wb") as file:

            def write(chunk: bytes) -> None:
                digest.update(chunk)
                file.write(chunk)

            await self._get(url, write, MOST_DOWNLOAD_BYTES)
        if digest.hexdigest() != expected.lower():
            raise Fault(f"{url} does not match its published digest")

    async def _get(self, url: str, write: Callable[[bytes], object], most_bytes: int) -> None:
        import aiohttp
        from yarl import URL

        timeout = aiohttp.ClientTimeout(
            _DOWNLOAD_SECONDS, sock_connect=_SILENCE_SECONDS, sock_read=_SILENCE_SECONDS
        )
        patience = time.monotonic() + MOST_WAIT_SECONDS
        address, refusals = self._route(url), 0
        try:
            async with aiohttp.ClientSession(timeout=timeout, trust_env=True) as session:
                for _ in range(_MOST_REQUESTS):
                    host = _origin(address)[1]
                    await self._wait_for(host, patience)
                    # Download links are signed, so they are sent as they are spelt.
                    async with session.get(URL(address, encoded=True), allow_redirects=False) as response:
                        if response.status in _REDIRECTS:
                            address = self._route(urljoin(address, response.headers["Location"]))
                        elif response.status in _BUSY:
                            pause = _retry_after(response.headers.get("Retry-After", ""), 2**refusals)
                            self._busy_until[host] = time.monotonic() + pause
                            refusals += 1
                        elif response.status != 200:
                            kind = NotFound if response.status == 404 else Fault
                            raise kind(f"{url} answered {response.status}")
                        else:
                            async for chunk in response.content.iter_any():
                                if response.content.total_bytes > most_bytes:
                                    raise Fault(f"{url} is larger than the limit of {most_bytes >> 20} MiB")
                                write(chunk)
                            return
        except aiohttp.ClientPayloadError as error:
            raise Fault(f"{url} was cut short") from error
        except TimeoutError as error:
            raise Fault(f"{url} took too long") from error
        except aiohttp.ClientError as error:
            # The words of other errors quote the whole address.
            cause = error if isinstance(error, aiohttp.ClientOSError) else type(error).__name__
            raise Fault(f"{url} could not be reached: {cause}") from error
        raise Fault(f"{url} still redirects or is busy after {_MOST_REQUESTS} requests")

    async def _wait_for(self, host: str, patience: float) -> None:
        while (pause := self._busy_until.get(host, 0) - time.monotonic()) > 0:
            if self._busy_until[host] > patience:
                raise Fault(f"{host} is limiting requests; try again in {pause:.0f} s")
            await asyncio.sleep(pause)

    def _route(self, url: str) -> str:
        parts = urlsplit(url)
        if mirror := self._mirrors.get(parts.netloc):
            return mirror + parts._replace(scheme="", netloc="").geturl()
        # Registries and redirects choose addresses, and only the operator may choose a plain one.
        if parts.scheme != "https" and _origin(url) not in map(_origin, self._mirrors.values()):
            raise Fault(f"an address on {_origin(url)[1]} is not HTTPS")
        return url


def _origin(url: str) -> tuple[str, str]:
    parts = urlsplit(url)
    return parts.scheme, parts.netloc.rpartition("@")[2]


def _retry_after(header: str, otherwise: float) -> float:
    if header.isdecimal():
        return float(header)
    date = parsedate_tz(header)
    return mktime_tz(date) - time.time() if date else otherwise
