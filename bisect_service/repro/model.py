"""A repro once it has been read and checked."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from bisect_service.domain.errors import Place
from bisect_service.domain.experiment import Experiment
from bisect_service.domain.pattern import Pattern

Files = Mapping[str, bytes]  # by relative POSIX path


@dataclass(frozen=True)
class Stated:
    """A version or a constraint, as text, with where the repro states it."""

    text: str
    place: Place


@dataclass(frozen=True)
class StatedVersions:
    """What the repro says of the version of Terraform, one provider or Kubernetes."""

    reported: Stated | None = None  # from repro.yaml, else from the lock file or a version file
    constraints: tuple[Stated, ...] = ()
    first_use: Place | None = None

    @property
    def text(self) -> str:
        """The reported version, or else the constraints, or else `latest`."""
        if self.reported:
            return self.reported.text
        return ", ".join(each.text for each in self.constraints) or "latest"


@dataclass(frozen=True)
class StatedPin:
    """A release that repro.yaml sets for one step."""

    step: int  # counted from 1
    component: str  # "terraform" or a provider's source
    version: Stated


@dataclass(frozen=True)
class Repro:
    """A repro that has been read and checked: its experiment, its versions and its symptom."""

    title: str | None
    experiment: Experiment
    terraform: StatedVersions
    providers: Mapping[str, StatedVersions]  # by source, as hashicorp/kubernetes; those in repro.yaml first
    kubernetes: StatedVersions
    target: str | None  # the provider under test: the first one reported, or the only one used
    pins: tuple[StatedPin, ...]
    symptom: tuple[Pattern, ...]
    accept: tuple[Pattern, ...]
    needs_opentofu: bool  # the root module has .tofu files alone, or the lock file is OpenTofu's
    sources: Files  # the native-syntax files that some step loads, unedited, for the syntax check
    notes: tuple[str, ...]  # sentences for the result: what was changed or left out
    good: Mapping[str, Stated] = field(default_factory=dict)  # where it is said to work, by component
    old_experiment: Experiment | None = None  # of the files as they were before an upgrade
    has_doubtful_syntax: bool = False  # our own parser could not read all of `sources`
    is_real: bool = False  # this process read the user's own files, so no run meets a stand-in
    left_out: tuple[str, ...] = ()  # the files that no run sees, which only this process knows of
