"""The TFBISECT_* variables."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from bisect_service import machine
from bisect_service.domain.components import OPENTOFU, TERRAFORM
from bisect_service.domain.errors import InputError
from bisect_service.release_lists import read_release_lists
from bisect_service.sizes import GB, read_size

SANDBOXES = ("docker", "bubblewrap")
SOURCES = ("both", "conda-forge", "official")
REGISTRY_HOSTS = {TERRAFORM: "registry.terraform.io", OPENTOFU: "registry.opentofu.org"}
MAX_DEFAULT_SLOTS = 8
_CELLS_SHARE_OF_MEMORY = 0.75
_MIRROR = re.compile(r"([\w.:-]+)=(https?://[^/?#]+[^?#]*)")


@dataclass(frozen=True)
class Settings:
    """What the TFBISECT_* environment variables choose."""

    home: Path  # the database
    cache: Path  # binaries
    database_url: str = field(repr=False)
    sandbox: str | None = None  # None: Docker where it can run a sandbox, else bubblewrap
    slots: int = 1  # cells at a time
    memory: int | None = None  # the bytes that those cells may take together. None: only the slots count
    cache_limit: int = 20 * GB
    channel: str = field(default="conda-forge", repr=False)
    source: str = "both"  # where releases come from. "both" is the channel, and then a provider's registry
    # For each product named here, the only versions that are listed.
    releases: Mapping[str, frozenset[str]] = field(default_factory=dict, repr=False, hash=False)
    # An official host, and the address that stands in for it.
    mirrors: tuple[tuple[str, str], ...] = field(default=(), repr=False)
    # The path or address of each component's git repository, for jobs that ask for commits.
    repositories: Mapping[str, str] = field(default_factory=dict, repr=False, hash=False)
    signing_keys: Path | None = None  # trusted for Terraform and OpenTofu, beside the shipped keys
    broker_url: str | None = field(default=None, repr=False)  # None: messages stay in this process
    token: str | None = field(default=None, repr=False)  # what commands show to a server
    webhook_url: str | None = field(default=None, repr=False)  # told of each night's changes
    public_url: str | None = None  # where users reach the service, with no final slash
    alive_file: Path | None = None  # touched while a worker reaches its database

    @classmethod
    def from_environment(cls) -> Self:
        home = _folder("HOME", "XDG_DATA_HOME", ".local/share")
        sandbox = _setting("SANDBOX")
        if sandbox and sandbox not in SANDBOXES:
            raise InputError(f"TFBISECT_SANDBOX is {sandbox!r}; use {' or '.join(SANDBOXES)}")
        slots = _setting("SLOTS") or str(min(machine.cores(), MAX_DEFAULT_SLOTS))
        if not slots.isdecimal() or int(slots) < 1:
            raise InputError(f"TFBISECT_SLOTS is {slots!r}; use a whole number from 1")
        channel, mirrors = _channel() or cls.channel, _mirrors()
        source = _setting("SOURCE") or _default_source(channel, mirrors)
        if source not in SOURCES:
            raise InputError(f"TFBISECT_SOURCE is {source!r}; use {' or '.join(SOURCES)}")
        keys = _setting("SIGNING_KEYS")
        return cls(
            home=home,
            cache=_folder("CACHE", "XDG_CACHE_HOME", ".cache"),
            database_url=_setting("DATABASE_URL") or f"sqlite+aiosqlite:///{home / 'tfbisect.db'}",
            sandbox=sandbox,
            slots=int(slots),
            memory=_size("MEMORY") or _default_memory(),
            cache_limit=_size("CACHE_LIMIT") or cls.cache_limit,
            channel=channel,
            source=source,
            releases=read_release_lists(_setting("RELEASES") or ""),
            mirrors=mirrors,
            repositories=_repositories(),
            signing_keys=Path(keys).expanduser().resolve() if keys else None,
            broker_url=_url("BROKER_URL", "redis", "rediss", "unix"),
            token=(_setting("TOKEN") or "").strip() or None,
            webhook_url=_url("WEBHOOK_URL", "https", "http"),
            public_url=(_url("PUBLIC_URL", "https", "http") or "").rstrip("/") or None,
            alive_file=Path(alive) if (alive := _setting("ALIVE_FILE")) else None,
        )


def _setting(name: str) -> str | None:
    """TFBISECT_X_FILE names a file that holds the value, which keeps a secret out of the environment."""
    variable = f"TFBISECT_{name}"
    if os.environ.get(variable) or not (file := os.environ.get(f"{variable}_FILE")):
        return os.environ.get(variable) or None
    try:
        return Path(file).read_text("utf-8-sig").strip() or None
    except (OSError, ValueError) as error:
        raise InputError(f"{variable}_FILE cannot be read: {error}") from None


def _default_source(channel: str, mirrors: tuple[tuple[str, str], ...]) -> str:
    """Whoever names a mirror of the channel, and none of a registry, expects no request to a public host."""
    mirrors_a_registry = any(host in REGISTRY_HOSTS.values() for host, _ in mirrors)
    return "both" if channel == Settings.channel or mirrors_a_registry else "conda-forge"


def _size(name: str) -> int | None:
    text = _setting(name)
    size = read_size(text) if text else None
    if text and not size:
        raise InputError(
            f"TFBISECT_{name} is {text!r}; use a size above zero with a unit, such as 8GB or 500MB"
        )
    return size


def _default_memory() -> int | None:
    """Whoever sets the slots has said how many cells the machine holds."""
    total = None if _setting("SLOTS") else machine.memory()
    return total and int(total * _CELLS_SHARE_OF_MEMORY)


def _url(name: str, *schemes: str) -> str | None:
    url = (_setting(name) or "").strip()
    if url and not re.fullmatch(rf"({'|'.join(schemes)})://\S+", url):
        # The value is not repeated, since it can hold a password.
        starts = " or ".join(f"{scheme}://" for scheme in schemes)
        raise InputError(f"TFBISECT_{name} must be an address that starts with {starts}")
    return url or None


def _channel() -> str:
    channel = (_setting("CHANNEL") or "").strip()
    if "@" in channel and not re.fullmatch(r"https?://[^\s/?#\\]+@[^@]+|(file:)?/.*", channel):
        # Nothing could tell where such a password ends, so it could be neither sent nor hidden.
        raise InputError(
            "TFBISECT_CHANNEL takes a password as in https://user:password@example.com/conda-forge, "
            "with any /, ?, #, \\ or space in it percent-encoded"
        )
    return channel


def _folder(name: str, xdg_variable: str, xdg_default: str) -> Path:
    default = Path(os.environ.get(xdg_variable) or Path.home() / xdg_default) / "tfbisect"
    return Path(_setting(name) or default).expanduser().resolve()


def _mirrors() -> tuple[tuple[str, str], ...]:
    mirrors = {}
    for entry in (_setting("MIRRORS") or "").replace(",", " ").split():
        if not (match := _MIRROR.fullmatch(entry)):
            # The entry is not repeated, since an address can hold a password.
            raise InputError(
                "TFBISECT_MIRRORS takes HOST=URL entries, such as dl.k8s.io=https://example.com/k8s"
            )
        mirrors[match[1].lower()] = match[2].rstrip("/")
    return tuple(sorted(mirrors.items()))


def _repositories() -> dict[str, str]:
    repositories = {}
    for entry in filter(str.strip, re.split(r"[,\n]", _setting("REPOSITORIES") or "")):
        name, _, address = (part.strip() for part in entry.partition("="))
        if not address or not re.fullmatch(rf"{TERRAFORM}|{OPENTOFU}|[\w-]+/[\w-]+", name.lower()):
            # The entry is not repeated, since an address can hold a password.
            raise InputError(
                "TFBISECT_REPOSITORIES takes COMPONENT=ADDRESS entries with commas between them. "
                "A component is terraform, opentofu or a provider such as hashicorp/kubernetes"
            )
        repositories[name.lower()] = address
    return repositories
