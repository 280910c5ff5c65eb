"""Overlays that are tied to a range of releases, so that one search can cross a change of syntax."""

from collections.abc import Iterator, Mapping, Sequence

from bisect_service.domain import versions
from bisect_service.domain.components import TERRAFORM, name_of
from bisect_service.domain.errors import InputError, Place
from bisect_service.domain.experiment import Experiment, Release, ReleaseOverlay
from bisect_service.repro.model import Stated
from bisect_service.repro.prepare import Prepared


def release_overlay(
    name: Stated, ranges: Mapping[str, Stated], plain: Prepared, overlaid: Prepared
) -> ReleaseOverlay:
    """The difference that an overlay makes to a run, from the repro prepared without it and with it."""
    for component, stated in ranges.items():  # which raises for a constraint that cannot be read
        versions.allows([(stated.text, stated.place)], "1.0.0", for_provider=component != TERRAFORM)
    if added := _providers(overlaid) - _providers(plain):
        raise InputError(
            f"only the overlay {name.text!r} uses {min(added)}; require it in the root too", name.place
        )
    if overlaid.experiment.cluster != plain.experiment.cluster:
        raise InputError(
            f"the overlay {name.text!r} changes whether there is a cluster; set cluster", name.place
        )
    first, *later = (
        (
            {path: data for path, data in after.items() if before.get(path) != data},
            sorted(before.keys() - after),
        )
        for before, after in zip(_folders(plain.experiment), _folders(overlaid.experiment), strict=True)
    )
    if any(each != first for each in later):
        cause = f"what the overlay {name.text!r} changes depends on the step"
        raise InputError(f"{cause}; give its provider blocks the same values at every step", name.place)
    return ReleaseOverlay(
        {component: each.text for component, each in ranges.items()}, first[0], tuple(first[1])
    )


def _providers(prepared: Prepared) -> set[str]:
    views = (view for working_folder in prepared.working_folders for view in working_folder.views)
    return {name for view in views for name in view.provider_uses}


def _folders(experiment: Experiment) -> Iterator[dict[str, bytes]]:
    """The working folder at each step that runs Terraform."""
    files = dict(experiment.files)
    for step in experiment.steps:
        files = step.laid_over(files)
        if step.kind != "cluster":
            yield files


def describe(name: Stated, overlay: ReleaseOverlay) -> str:
    """A note for the answer, whose advice may hold only with the overlay."""
    ranges = " and ".join(f"{name_of(component)} {text}" for component, text in overlay.constraints.items())
    return f"Runs on {ranges} use the files in {name.text}."


def overlay_for(
    overlays: Sequence[ReleaseOverlay], terraform: Release, providers: Sequence[Release]
) -> ReleaseOverlay | None:
    """The first overlay whose constraints these releases meet."""
    releases = {TERRAFORM: terraform} | {each.product: each for each in providers}

    def holds(component: str, constraint: str) -> bool:
        if component not in releases:
            return False
        numbers = ".".join(map(str, releases[component].numbers))  # a prerelease has its release's syntax
        return versions.allows(
            [(constraint, Place("overlays"))], numbers, for_provider=component != TERRAFORM
        )

    return next((each for each in overlays if all(holds(*pair) for pair in each.constraints.items())), None)
