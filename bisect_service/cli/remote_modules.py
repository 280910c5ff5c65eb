"""Finds a remote module's files: where `terraform init` put them, or by fetching them as the user."""

import asyncio
import json
import os
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from bisect_service.domain import versions
from bisect_service.domain.components import OPENTOFU, TERRAFORM, name_of
from bisect_service.domain.errors import InputError, Place
from bisect_service.repro.hcl.working_folder import without_tokens

MAX_FETCH_SECONDS = 300
MAX_REASON_CHARACTERS = 500

_MODULES = ".terraform/modules"
_FETCHED = "fetched"  # the name of the one call in the configuration that fetches a module
# What Terraform adds to a source when it records it, such as the registry's host or git's scheme.
_IMPLIED = re.compile(
    r"^(?:git::)?(?:https://|ssh://)?(?:registry\.(?:terraform\.io|opentofu\.org)/)?|\.git(?=//|\?|$)"
)


@dataclass(frozen=True)
class Key:
    """Where to look for a module among those that Terraform installed for one root module."""

    root: Path
    name: str = ""  # the names of the calls that lead to the module, joined by dots

    def of_call(self, name: str) -> "Key":
        return Key(self.root, f"{self.name}.{name}" if self.name else name)


@dataclass(frozen=True)
class Installed:
    """A remote module on disk."""

    key: Key
    source: str
    version: str  # empty unless it is from a registry
    package: Path  # the whole repository or archive, in which the module may call its neighbours
    subfolder: str

    def serves(self, source: str, constraint: str, place: Place) -> bool:
        if plain_source(self.source) != plain_source(source):
            return False
        if not constraint:
            return True
        return bool(self.version) and versions.allows([(constraint, place)], self.version, for_provider=True)


def plain_source(source: str) -> str:
    """A source in one spelling, whether it is as written or as Terraform records it."""
    return _IMPLIED.sub("", re.sub(r"^((?:git::)?[\w.-]+@[\w.-]+):/?", r"\1/", source))


def _installed(key: Key) -> Installed | None:
    """The module as Terraform's list has it. None if the list or the module is missing or damaged."""
    package = key.root / _MODULES / key.name
    try:
        records = json.loads((key.root / _MODULES / "modules.json").read_bytes())["Modules"]
        record = next(each for each in records if each["Key"] == key.name)
        folder = Path(os.path.normpath(key.root / record["Dir"].replace("\\", "/")))
        subfolder = "/".join(folder.relative_to(package).parts)
        found = Installed(key, str(record["Source"]), str(record.get("Version", "")), package, subfolder)
        return found if any(folder.iterdir()) else None
    except (OSError, ValueError, LookupError, TypeError, AttributeError, StopIteration):
        return None


class RemoteModules:
    """Gives the files of remote modules. It writes only to `scratch`."""

    def __init__(self, scratch: Path, opentofu: bool) -> None:
        self._scratch = scratch
        self._engine = OPENTOFU if opentofu else TERRAFORM
        self._fetches: dict[tuple[str, str], Installed | InputError] = {}  # by source and constraint
        self.notes: list[str] = []

    def find(self, key: Key, source: str, constraint: str, place: Place) -> Installed:
        """The module that a call names. Raises InputError if it is not installed and cannot be fetched.

        Later calls of such a module get the first one's error, so that a refusal says it once.
        """
        installed = _installed(key)
        if installed and installed.serves(source, constraint, place):
            return installed
        if (source, constraint) not in self._fetches:
            name = f"module {without_tokens(source)!r}"
            state = f"is stale in {_MODULES}" if installed else f"is not in {_MODULES}"
            fetched = self._fetch(source, constraint)
            if isinstance(fetched, str):
                cause = f"the {name} {state}, and could not be fetched: {fetched}"
                self._fetches[source, constraint] = InputError(cause, place)
            else:
                self._fetches[source, constraint] = fetched
                release = f"version {fetched.version}" if fetched.version else "it"
                self.notes.append(f"The {name} at {place} {state}, so {release} was fetched.")
        found = self._fetches[source, constraint]
        if isinstance(found, InputError):
            raise found
        return found

    def _fetch(self, source: str, constraint: str) -> Installed | str:
        """Has Terraform fetch the module, so that every kind of source and of credential works as usual."""
        root = self._scratch / str(len(self._fetches))
        root.mkdir()
        call = {"source": source, "version": constraint} if constraint else {"source": source}
        (root / "main.tf.json").write_text(json.dumps({"module": {_FETCHED: call}}))
        key = Key(root, _FETCHED)
        errors = self._get(root, ">= 0")
        # A release does not install a module whose required_version excludes it.
        if not _installed(key) and (required := re.search(r'required_version"?\s*[=:]\s*"([^"]+)"', errors)):
            errors = self._get(root, required[1])
        return _installed(key) or _reason(errors)

    def _get(self, root: Path, required_version: str) -> str:
        """Runs `terraform get`, which runs none of a module's code, as the user. Returns its errors."""
        with ThreadPoolExecutor(1) as thread:  # the caller may be inside an event loop
            program = thread.submit(asyncio.run, _newest_program(self._engine, required_version)).result()
        if program is None:
            return f"no release of {name_of(self._engine)} meets its required_version, {required_version}"
        unwanted = ("TF_DATA_DIR", "TF_CLI_ARGS", "TF_LOG")
        environment = {name: value for name, value in os.environ.items() if not name.startswith(unwanted)}
        try:
            return subprocess.run(
                [program, "get", "-no-color"],
                cwd=root,
                env=environment | {"CHECKPOINT_DISABLE": "1", "GIT_TERMINAL_PROMPT": "0"},
                stdin=subprocess.DEVNULL,
                capture_output=True,
                encoding="utf-8",
                errors="replace",
                timeout=MAX_FETCH_SECONDS,
            ).stderr
        except subprocess.TimeoutExpired:
            return f"it took more than {MAX_FETCH_SECONDS} s"


async def _newest_program(engine: str, constraint: str) -> Path | None:
    """The engine's newest release that meets the constraint, from the cache."""
    from bisect_service.settings import Settings
    from workers.terraform.commands import program
    from workers.toolchains.cache import Toolchains

    toolchains = Toolchains(Settings.from_environment())
    try:
        for release in reversed(await toolchains.releases(engine)):
            if versions.allows([(constraint, Place("a remote module"))], release.label, for_provider=False):
                return await toolchains.ensure(release) / program(release)
        return None
    finally:
        await toolchains.close()


def _reason(errors: str) -> str:
    """Terraform's error on one line, without the lines that it quotes or what an address may hide."""
    errors = errors[max(errors.find("Error: "), 0) :]  # warnings come first, and would crowd out the cause
    kept = re.sub(r"(?m)^ +(?:on main\.tf\.json .*|\d+: .*)$", "", errors)
    kept = re.sub(r'\s*\(?main\.tf\.json:\d+\)?|\s"fetched"', "", " ".join(kept.split()))
    words = [without_tokens(word) if "/" in word else word for word in kept.split()]
    return " ".join(words).removeprefix("Error: ")[:MAX_REASON_CHARACTERS] or "it is empty"
