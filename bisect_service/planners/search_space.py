"""A job's search space: the releases that it may run. It is fixed at the start, so every plan agrees."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from bisect_service.domain.experiment import Release, Toolset


@dataclass(frozen=True)
class SearchSpace:
    """It is stored with the job."""

    # The reported cell or, where the source lacks a reported release, its neighbours, older first.
    candidates: tuple[Toolset, ...]
    # For bisect, each axis's whole line. For matrix and run, the selected releases. "provider" is the line
    # of the provider under test, and any other provider's is under its source.
    axes: Mapping[str, tuple[Release, ...]]
    target: str | None  # the provider under test
    other_engine: Release | None  # the newest OpenTofu, or the newest Terraform if OpenTofu was reported
    unavailable: Mapping[str, str]  # reported versions that the source lacks, by component
    notes: tuple[str, ...]
    known: Mapping[str, list[str]]  # every release of each component, the one under test first
    complete: tuple[str, ...] = ()  # components whose every release is listed
    # For each provider whose release the repro does not state, older ones to try, newest first.
    fallbacks: Mapping[str, tuple[Release, ...]] = field(default_factory=dict)
    # What fetching each release adds to the cache, in bytes by its digest. One that is there adds nothing.
    fetch_sizes: Mapping[str, int] = field(default_factory=dict)
    repositories: tuple[str, ...] = ()  # the components whose commits can be built
    newest: tuple[Release, ...] = ()  # for a night, the newest release of each of those
    slots: int = 1  # the runs that a worker makes at once
    reads_clock: bool = False  # so what an earlier job saw may no longer hold
    # For bisect, each component that the repro has a good version of: the releases from that to the reported.
    from_good: tuple[tuple[Release, ...], ...] = ()

    def is_cached(self, release: Release) -> bool:
        """Whether a release was in the cache when the job started."""
        return not self.fetch_sizes.get(release.sha256)

    def release_on(self, axis: str, toolset: Toolset) -> Release:
        """The cell's own release of the component that an axis varies."""
        product = self.target if axis == "provider" else axis
        if axis == "terraform":
            return toolset.terraform
        return next(release for release in toolset.releases if release.product == product)
