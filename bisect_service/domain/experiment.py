"""What a worker is asked to run: a repro's prepared files and steps, and one choice of binaries."""

import hashlib
import json
from collections.abc import Callable, Mapping
from dataclasses import MISSING, Field, dataclass, field, fields, replace
from enum import IntEnum
from functools import cached_property
from typing import Any, Literal, NamedTuple, Self

from bisect_service.domain.components import OPENTOFU, TERRAFORM, Component, component
from bisect_service.domain.revisions import LOCAL_PREFIX, LOCAL_VERSION, OPENTOFU_PREFIX, Revision, revision

# Part of every cell's key. Raise it when a change to the runner could change what a run prints.
RUNNER_REVISION = 1

# The file in the root module's folder that holds the cluster's credentials, and the name of its one
# context, cluster and user.
KUBECONFIG = "kubeconfig"
KUBE_CONTEXT = "tfbisect"

COMMIT_SCHEME = "commit:"  # begins the `url` of a release that is built from source

MOTO_VERSION = "5.1.22"
# Part of the key of every cell that has the emulated AWS. Raise its last number when a change to
# workers/agent/aws could change an answer of the emulator.
AWS_EMULATOR = f"moto {MOTO_VERSION}+tfbisect.1"

StepKind = Literal["validate", "plan", "apply", "destroy", "converged", "command", "cluster"]
Expect = Literal["pass", "any", "error"]
Action = Literal["create", "update", "replace", "delete"]
KubeObject = Mapping[str, Any]


class Link(bytes):
    """A symbolic link among a repro's files. Its bytes are its target."""

    @property
    def target(self) -> str:
        return self.decode(errors="replace")

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Link) and bytes(self) == bytes(other)

    def __ne__(self, other: object) -> bool:
        return not self == other

    __hash__ = bytes.__hash__


def digest_of(value: object) -> str:
    """A stable digest of JSON-like data, which may hold bytes."""
    text = json.dumps(value, sort_keys=True, default=_digest_of_file)
    return hashlib.sha256(text.encode()).hexdigest()


def repro_id_of(files: Mapping[str, bytes]) -> str:
    """The id under which a repro with these files is stored."""
    return digest_of(dict(files))[:24]


def _digest_of_file(data: bytes) -> str:
    return f"link to {data.target}" if isinstance(data, Link) else hashlib.sha256(data).hexdigest()


class Mode(IntEnum):
    """How many shortcuts a run takes. A run in a higher mode serves wherever a lower one would."""

    FAST = 0  # no init, tuned Go settings, a warm cluster
    INIT = 1  # a real init of scripts that start the providers, default settings, a warm cluster
    PLAIN = 2  # a real init of the providers themselves, default settings, a freshly booted cluster


@dataclass(frozen=True)
class Step:
    """One thing that a repro does, such as a plan or an apply."""

    kind: StepKind
    command: tuple[str, ...] = ()  # Terraform's arguments, for a "command" step
    objects: tuple[KubeObject, ...] = ()  # what the other writer applies, for a "cluster" step
    write: Mapping[str, bytes] = field(default_factory=dict)  # laid over the working folder first
    remove: tuple[str, ...] = ()  # generated files that the overlay makes unnecessary
    vars: Mapping[str, Any] = field(default_factory=dict)
    env: Mapping[str, str] = field(default_factory=dict)
    forbid: tuple[Action, ...] = ()
    expect: Expect = "pass"

    def laid_over(self, files: Mapping[str, bytes]) -> dict[str, bytes]:
        """The working folder that this step sees, if `files` were there before it."""
        return {path: data for path, data in {**files, **self.write}.items() if path not in self.remove}


class ReleaseOverlay(NamedTuple):
    """Files that replace others while a step runs on some releases, such as those with an older syntax."""

    constraints: Mapping[str, str]  # by a provider's source, or "terraform" for either engine; all must hold
    write: Mapping[str, bytes]
    remove: tuple[str, ...]  # generated files that the overlay makes unnecessary


@dataclass(frozen=True, repr=False)
class Held:
    """What a run uses in place of an experiment's stand-ins. It never leaves the process's memory."""

    files: Mapping[str, bytes]  # those that differ
    steps: tuple[Step, ...]
    objects: tuple[KubeObject, ...]  # none, unless they differ
    scrub: Callable[[str], str]  # puts the stand-ins back into output
    release_overlays: tuple[ReleaseOverlay, ...] = ()


@dataclass(frozen=True)
class Experiment:
    """All of a repro that can affect a run. Titles and symptoms cannot."""

    files: Mapping[str, bytes]  # the working folder before the first step, constraints neutralised
    steps: tuple[Step, ...]
    cluster: bool = False
    objects: tuple[KubeObject, ...] = ()  # in the cluster before the first step
    has_modules: bool = False  # at any step
    timeout: float = 120  # seconds for each command
    held: Held | None = field(default=None, compare=False, repr=False)
    held_key: str = ""  # a keyed hash of what is held, which keeps runs with other values apart
    root: str = ""  # the folder in which Terraform runs. Paths in `files` and in steps do not start there
    release_overlays: tuple[ReleaseOverlay, ...] = ()  # a step takes the first that suits its releases
    aws: str = ""  # the emulator that stands in for AWS, as AWS_EMULATOR names it, if the repro has one
    # The profiles that it must know, each with its account or "", and the `host:port`s that it answers for.
    aws_profiles: Mapping[str, str] = field(default_factory=dict)
    aws_endpoints: tuple[str, ...] = ()

    @cached_property
    def digest(self) -> str:
        """The experiment's part of a cell's key, under which runs are stored."""
        steps = [_keyed_fields(step) for step in self.steps]
        keyed = _keyed_fields(self) | {"steps": steps}
        objects = (*self.objects, *(thing for step in self.steps for thing in step.objects))
        # Stored runs without this mark never had their statuses written. A CRD's is the server's own.
        if any(thing.get("status") and thing.get("kind") != "CustomResourceDefinition" for thing in objects):
            keyed["writes_status"] = True
        # Stored runs without this mark have neither a drift's values nor whether it lasts.
        if any(step.kind == "converged" or step.forbid for step in self.steps):
            keyed["describes_drift"] = True
        return digest_of([RUNNER_REVISION, keyed])


# These fields are in every key. Any other joins a key only where it differs from its default, so that
# adding a field leaves every stored run under its key.
_ALWAYS_KEYED = frozenset(
    {"files", "steps", "cluster", "objects", "has_modules", "timeout"}
    | {"kind", "command", "write", "remove", "vars", "env", "forbid", "expect"}
)


def _keyed_fields(part: Experiment | Step) -> dict[str, object]:
    """The values of an experiment or a step that go into a key. A field with `compare=False` never does."""
    return {
        each.name: getattr(part, each.name)
        for each in fields(part)
        if each.compare and (each.name in _ALWAYS_KEYED or getattr(part, each.name) != _default_of(each))
    }


def _default_of(each: Field[object]) -> object:
    return each.default if each.default_factory is MISSING else each.default_factory()


@dataclass(frozen=True)
class Release:
    """The binary of one revision of a component, and where it comes from."""

    product: str
    """The component's name."""
    version: str
    """Its version, without the `tofu-` that marks OpenTofu in a label."""
    sha256: str
    """The checksum of what is downloaded, of a local binary, or of what a commit compiles."""
    url: str
    """Where it is downloaded from, or `commit:` and a commit's id. Empty for a local binary."""
    download_bytes: int = field(default=0, compare=False)
    """The size of the download. It is 0 where the source does not say."""

    @property
    def label(self) -> str:
        """The version as users write it."""
        if self.version == LOCAL_VERSION and self.sha256:
            return LOCAL_PREFIX + self.sha256[:8]
        return OPENTOFU_PREFIX + self.version if self.product == OPENTOFU else self.version

    @property
    def commit(self) -> str | None:
        """The id of the commit that it is built from, if it is one of those."""
        return self.url.removeprefix(COMMIT_SCHEME) if self.url.startswith(COMMIT_SCHEME) else None

    @property
    def installed_version(self) -> str:
        """What Terraform is told. A commit's label would be a pre-release to it, which init refuses."""
        return LOCAL_VERSION if self.commit else self.version

    @property
    def component(self) -> Component:
        return component(self.product)

    @property
    def revision(self) -> Revision:
        """Its place in the component's history."""
        return revision(self.label)

    @property
    def numbers(self) -> tuple[int, int, int]:
        """The major, minor and patch numbers."""
        return self.revision.numbers


@dataclass(frozen=True)
class Pin:
    """A release that replaces the cell's Terraform, or one of its providers, for one step."""

    step: int  # counted from 1
    release: Release


@dataclass(frozen=True)
class Toolset:
    """The binaries of one cell."""

    terraform: Release  # or OpenTofu
    providers: tuple[Release, ...] = ()  # every provider that any step uses
    kubernetes: Release | None = None
    etcd: Release | None = None
    pins: tuple[Pin, ...] = ()

    @property
    def unpinned_releases(self) -> list[Release]:
        """The cell's own release of each component."""
        cluster = [release for release in (self.kubernetes, self.etcd) if release]
        return [self.terraform, *self.providers, *cluster]

    @property
    def releases(self) -> list[Release]:
        """Every binary that the cell needs."""
        return [*self.unpinned_releases, *(pin.release for pin in self.pins)]

    @cached_property
    def digest(self) -> str:
        binaries = sorted((release.product, release.sha256) for release in self.releases)
        pins = sorted((pin.step, pin.release.sha256) for pin in self.pins)
        return digest_of([binaries, pins])

    def version_of(self, provider: str) -> str:
        """Empty if the cell has no such provider."""
        return next((each.version for each in self.providers if each.product == provider), "")

    def with_release(self, release: Release) -> Self:
        """The same binaries, with `release` in its component's place."""
        if release.component.is_engine:
            return replace(self, terraform=release)
        if release.component.is_provider:
            providers = (release if old.product == release.product else old for old in self.providers)
            return replace(self, providers=tuple(providers))
        return replace(self, kubernetes=release)

    def at_step(self, number: int) -> tuple[Release, tuple[Release, ...]]:
        """The Terraform and the providers that run this step."""
        pinned = {pin.release.product: pin.release for pin in self.pins if pin.step == number}
        terraform = pinned.get(TERRAFORM) or pinned.get(OPENTOFU) or self.terraform
        return terraform, tuple(pinned.get(provider.product, provider) for provider in self.providers)
