"""What this machine can and cannot do, found by trying."""

import asyncio
from collections.abc import Awaitable
from dataclasses import dataclass

from bisect_service.addresses import without_passwords
from bisect_service.domain.components import KUBERNETES, OPENTOFU, TERRAFORM, name_of
from bisect_service.domain.errors import Fault
from bisect_service.settings import SANDBOXES, Settings
from bisect_service.sizes import GB, size_in_words
from bisect_service.store.database import Database
from workers.runner import probe
from workers.toolchains.cache import Toolchains

# A bisect on every axis fetches about this much.
_LEAST_CACHE_BYTES = 4 * GB


@dataclass(frozen=True)
class Check:
    """One thing that `doctor` tried, and how that went."""

    name: str
    ok: bool
    detail: str


async def examine(settings: Settings) -> tuple[list[Check], bool]:
    """Tries each part that a job needs."""
    toolchains = Toolchains(settings)
    try:
        needed = [
            await _check("database", _database(settings)),
            await _check("releases", _releases(toolchains)),
        ]
        optional = [
            await _check("channel", _channel(settings, toolchains)),
            await _check("disk", _disk(settings, toolchains)),
            _slots(settings),
        ]
        sandboxes = [await _check(name, _sandbox(settings, toolchains, name)) for name in SANDBOXES]
    finally:
        await toolchains.close()
    has_sandbox = any(check.ok for check in sandboxes if settings.sandbox in (None, check.name))
    return needed + optional + sandboxes, has_sandbox and all(check.ok for check in needed)


async def _check(name: str, attempt: Awaitable[str]) -> Check:
    try:
        return Check(name, True, await attempt)
    except (Fault, OSError) as fault:
        return Check(name, False, str(fault))


async def _database(settings: Settings) -> str:
    async with Database(settings.database_url) as database:
        return database.location


async def _releases(toolchains: Toolchains) -> str:
    """Terraform's list is needed. Only some repros need the others."""
    terraform, *others = await asyncio.gather(
        *(_check(product, _listed(toolchains, product)) for product in (TERRAFORM, OPENTOFU, KUBERNETES))
    )
    if not terraform.ok:
        raise Fault(terraform.detail)
    return "; ".join(check.detail for check in (terraform, *others))


async def _listed(toolchains: Toolchains, product: str) -> str:
    releases = await toolchains.releases(product)
    if not releases:
        raise Fault(f"no release of {name_of(product)} is listed")
    return f"{len(releases)} of {name_of(product)}, {releases[0].version} to {releases[-1].version}"


async def _channel(settings: Settings, toolchains: Toolchains) -> str:
    try:
        await toolchains.list_afresh(TERRAFORM)
    except Fault as fault:
        raise Fault(f"only cached releases can run: {fault}") from fault
    if settings.source == "official":
        return "the official list of Terraform's releases answers"
    return f"{without_passwords(settings.channel)} answers"


async def _disk(settings: Settings, toolchains: Toolchains) -> str:
    toolchains.tools.create()
    usage = toolchains.space.usage()
    cause = "its disk has no room for more" if usage.limit < settings.cache_limit else "TFBISECT_CACHE_LIMIT"
    detail = f"{settings.cache} holds {size_in_words(usage.bytes)} of {size_in_words(usage.limit)} ({cause})"
    if usage.limit < _LEAST_CACHE_BYTES:
        raise Fault(f"{detail}; a search may have to fetch releases twice, and the largest may not fit")
    return detail


def _slots(settings: Settings) -> Check:
    detail = f"up to {settings.slots} cells at a time"
    if settings.memory:
        detail += f", as far as they fit in {size_in_words(settings.memory)} of memory"
    return Check("slots", True, detail)


async def _sandbox(settings: Settings, toolchains: Toolchains, name: str) -> str:
    if why_not := await probe(settings, toolchains, name):
        raise Fault(why_not)
    return "starts a sandbox"
