"""Chooses the releases that an upgrade starts from, goes through and ends on."""

from collections.abc import Sequence

from bisect_service.domain import versions
from bisect_service.domain.components import KUBERNETES, TERRAFORM, name_of
from bisect_service.domain.errors import InputError, MissingRelease, Place
from bisect_service.domain.experiment import Release
from bisect_service.domain.options import JobOptions
from bisect_service.planners.reported_releases import by_label, engine_of
from bisect_service.planners.selection import Lines, Selection, Varied, provider_named
from bisect_service.repro.model import Repro
from bisect_service.repro.options import name_and_version

_OLDEST_TERRAFORM = (0, 12)  # the first that shows a plan as JSON


def check_names(repro: Repro, options: JobOptions) -> Varied:
    """Raises InputError if an option names a component that the repro lacks, or one that cannot move."""
    named_in(repro, options.from_versions)
    if KUBERNETES in named_in(repro, options.to_versions):
        raise InputError("an upgrade keeps its cluster; choose that with --from cluster=VERSION")
    return Varied([], repro.target)


def named_in(repro: Repro, given: Sequence[str] | str) -> dict[str, str]:
    """The versions in these NAME=VERSION, by component. Either engine's is under `terraform`."""
    named: dict[str, str] = {}
    if isinstance(given, str):
        given = [given]
    for each in given:
        written, version = name_and_version(each, "the version")
        name = _component_named(repro, written)
        if name in named:
            raise InputError(f"{written} is given twice")
        named[name] = version
    return named


def versions_named(repro: Repro, options: JobOptions, provider: str) -> list[str]:
    """The versions and constraints from which an upgrade's old and new release of a provider are chosen."""
    old, new = named_in(repro, options.from_versions), named_in(repro, options.to_versions)
    return [old.get(provider) or repro.providers[provider].text, new.get(provider, "latest")]


def lines_of(selection: Selection) -> Lines:
    """For each component, every release from its old one to its new one. One that stays has only the old."""
    repro, options = selection.repro, selection.options
    old, new = named_in(repro, options.from_versions), named_in(repro, options.to_versions)
    said = {TERRAFORM: repro.terraform, **repro.providers}
    if not old and not any(each.reported or each.constraints for each in said.values()):
        raise InputError(
            "nothing here says which releases you use now. Add the lock file, or give --from NAME=VERSION"
        )
    lines: Lines = {}
    for name in [*said, *(old.keys() & {KUBERNETES})]:
        own = engine_of(repro) if name == TERRAFORM else name
        first = selection.reported.nearest[own][0]
        if name in old:
            first = _release(selection, own, old[name], may_be_older=True)
        last = first
        if name in new and new[name] != old.get(name):
            last = _release(selection, first.product, new[name], may_be_older=False)
        elif not new and name != KUBERNETES:
            last = _release(selection, first.product, "latest", may_be_older=False)
        lines[name] = _between(selection.catalog[first.product], first, last)
    if min(release.numbers for release in lines[TERRAFORM]) < _OLDEST_TERRAFORM:
        raise InputError(
            "upgrade needs Terraform 0.12 or later, since earlier ones cannot show a plan as JSON"
        )
    return lines


def lines_from_good(selection: Selection) -> tuple[tuple[Release, ...], ...]:
    """For each component with a good version in the repro, every release from that to the reported one."""
    repro, lines = selection.repro, []
    for name, said in repro.good.items():
        own = engine_of(repro) if name == TERRAFORM else name
        try:
            good = _release(selection, own, said.text, may_be_older=True)
        except InputError as error:
            raise InputError(f"the good version: {error}", said.place) from None
        # Where two neighbours stand in for the reported release, only the further one surely has its change.
        line = max(
            (_between(selection.catalog[own], good, bad) for bad in selection.reported.nearest[own]), key=len
        )
        if len(line) > 1:
            lines.append(line)
    if repro.good and not lines:
        raise InputError("the good releases are the reported ones; name the bad ones with --bad NAME=VERSION")
    return tuple(lines)


def _component_named(repro: Repro, written: str) -> str:
    if written == TERRAFORM:
        return TERRAFORM
    if written == "cluster" and repro.experiment.cluster:
        return KUBERNETES
    source = provider_named(repro, written)
    if source is None:
        names = ", ".join([TERRAFORM, *repro.providers])
        raise InputError(f"{written!r} is not one of this configuration's components: {names}")
    return source


def _release(selection: Selection, name: str, text: str, *, may_be_older: bool) -> Release:
    """The release that a version or a constraint names. With `may_be_older`, the one before a missing one."""
    listed = by_label(name, selection.catalog)
    own = [release.label for release in selection.catalog[name]]
    if text == "latest":
        return listed[versions.exact(text, own, name)]
    if versions.is_constraint(text):
        constraints, is_provider = [(text, Place("the options"))], listed[own[0]].component.is_provider
        label = versions.newest_allowed(constraints, own, name, is_provider)[0]
        if not may_be_older and not versions.allows(constraints, label, is_provider):
            raise MissingRelease(f"the source has no release of {name_of(name)} that {text!r} allows")
        return listed[label]
    if may_be_older:
        return listed[versions.reported(text, list(listed), name)[0]]
    return listed[versions.exact(text, list(listed), name)]


def _between(line: Sequence[Release], first: Release, last: Release) -> tuple[Release, ...]:
    if first.product != last.product:  # from Terraform to OpenTofu, or back
        return (first, last)
    start, end = line.index(first), line.index(last)
    span = line[start : end + 1] if start <= end else line[end : start + 1][::-1]
    return tuple(each for each in span if each in (first, last) or each.revision.is_final)
