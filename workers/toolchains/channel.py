"""Reaching a conda channel: its index and packages, within time limits, and without showing its password."""

import asyncio
from base64 import b64encode
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from urllib.parse import unquote, unquote_to_bytes, urlsplit

import rattler
from rattler.networking import AddHeadersMiddleware, MirrorMiddleware, RetryMiddleware

from bisect_service.addresses import without_passwords
from bisect_service.domain.errors import Fault
from workers.platform import PLATFORM
from workers.toolchains.fetching import MAX_DOWNLOAD_SECONDS, MAX_RETRIES, Fetcher, Forbidden, NotFound
from workers.toolchains.integrity import sha256_of
from workers.toolchains.packages import unpack_package

MAX_LISTING_SECONDS = 300  # a channel with no shards sends its whole index


class Channel:
    """Reads a conda channel with rattler.

    rattler writes addresses into its index and its prefixes, so it is given none with a password.
    """

    def __init__(self, channel: str, index_cache: Path) -> None:
        """Raises what rattler does for a channel that is neither a name nor an address."""
        private = rattler.Channel(channel).base_url
        self._url = without_passwords(private)
        self._index_cache = index_cache
        self._gateways: dict[bool, rattler.Gateway] = {}
        self._client = _client(self._url, private)
        # The channel's host with its login is a mirror of the same host without. The index vouches for
        # each package, so a plain address does no harm.
        public = urlsplit(self._url)
        self._fetcher = Fetcher({public.netloc: private.removesuffix(public.path)}, https_only=False)

    async def builds(self, package: str) -> list[rattler.RepoDataRecord]:
        """Lists every build of a package for this platform."""
        async with _within(MAX_LISTING_SECONDS):
            gateway = await self._gateway()
            # The gateway would otherwise answer from memory for as long as the process lives.
            gateway.clear_repodata_cache(self._url)
            found = await gateway.query([self._url], [PLATFORM.conda_subdir], [package], recursive=False)
        return [build for part in found for build in part]

    async def unpack(self, url: str, sha256: str, folder: Path) -> None:
        """Downloads and verifies a package, and unpacks it into a folder that does not exist yet."""
        folder.mkdir()
        if url.startswith("file:"):
            archive = Path(unquote(urlsplit(url).path))
            if await asyncio.to_thread(sha256_of, archive) != sha256:
                raise Fault(f"{url} does not match its published digest")
        else:
            archive = folder / ("package.conda" if url.endswith(".conda") else "package.tar.bz2")
            await self._fetcher.download(without_passwords(url), archive, "sha256", sha256)
        await asyncio.to_thread(unpack_package, archive, folder)

    async def install(self, specs: Sequence[str], prefix: Path, packages: Path) -> None:
        """Installs packages and their dependencies as a prefix. `packages` is a folder for downloads."""
        async with _within(MAX_LISTING_SECONDS):
            machine = rattler.VirtualPackage.detect()
            gateway = await self._gateway()
            builds = await rattler.solve([self._url], specs, gateway=gateway, virtual_packages=machine)
        async with _within(MAX_DOWNLOAD_SECONDS):
            await rattler.install(
                builds,
                target_prefix=prefix,
                cache_dir=packages,
                client=self._client,
                show_progress=False,
                # Keeps the cache's own path out of the files that a sandbox can read.
                alternative_target_prefix="/opt/runtime",
            )

    async def _gateway(self) -> rattler.Gateway:
        sharded = await self._has_shards()
        if sharded not in self._gateways:
            config = rattler.SourceConfig(sharded_enabled=sharded)
            self._gateways[sharded] = rattler.Gateway(self._index_cache, config, client=self._client)
        return self._gateways[sharded]

    async def _has_shards(self) -> bool:
        """Whether the channel's index is sharded. Raises Fault if it has no index, or does not answer.

        rattler cannot be left to find out. It notices no silence, ignores Retry-After, gives up at a 403
        for missing shards, and takes an address with no index for an empty channel.
        """
        if self._url.startswith("file:"):
            return False
        with suppress(NotFound, Forbidden):
            await self._fetcher.reach(f"{self._url}{PLATFORM.conda_subdir}/repodata_shards.msgpack.zst")
            return True
        try:
            await self._fetcher.reach(f"{self._url}{PLATFORM.conda_subdir}/repodata.json")
        except NotFound as fault:
            raise Fault(f"{fault}, so no channel is there; check TFBISECT_CHANNEL") from fault
        return False


def _client(public: str, private: str) -> rattler.Client:
    """Makes a client that adds the password or token to each request for the channel."""
    address = urlsplit(private)
    login, _, host = address.netloc.rpartition("@")
    with_token = address._replace(netloc=host).geturl()

    def headers(host: str, path: str) -> dict[str, str] | None:
        if not login or host.strip("[]") != address.hostname:
            return None
        pair = unquote_to_bytes(f"{address.username}:{address.password or ''}")
        return {"Authorization": f"Basic {b64encode(pair).decode()}"}

    retries, signing_in = RetryMiddleware(MAX_RETRIES), AddHeadersMiddleware(headers)
    if with_token == public:
        return rattler.Client([retries, signing_in], timeout=MAX_LISTING_SECONDS)
    rerouting = MirrorMiddleware({public: [with_token]})
    return rattler.Client([retries, signing_in, rerouting], timeout=MAX_LISTING_SECONDS)


@asynccontextmanager
async def _within(seconds: float) -> AsyncIterator[None]:
    try:
        async with asyncio.timeout(seconds):
            yield
    except TimeoutError:
        raise Fault(f"the channel took more than {seconds} s") from None
