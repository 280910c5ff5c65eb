"""From a repro's accepted files to a checked `Repro`."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import replace

from bisect_service.domain.components import KUBERNETES, TERRAFORM
from bisect_service.domain.errors import InputError, Place
from bisect_service.repro.aws import with_aws_of
from bisect_service.repro.files.links import followed
from bisect_service.repro.files.old_side import OLD_SIDE, of_side, with_old_notes
from bisect_service.repro.files.paths import LOCK_FILE, SPEC_NAMES
from bisect_service.repro.hcl.module import OPENTOFU_REGISTRY, provider_source
from bisect_service.repro.hcl.syntax import Source, check_source_sizes
from bisect_service.repro.hcl.working_folder import WorkingFolder
from bisect_service.repro.model import Files, Repro, Stated, StatedPin, StatedVersions
from bisect_service.repro.prepare import prepare
from bisect_service.repro.problems import Problems, all_problems
from bisect_service.repro.release_overlays import describe, release_overlay
from bisect_service.repro.spec import Spec, read_spec
from bisect_service.repro.text import decode, suggestion
from bisect_service.repro.version_files import chosen_release


def load_repro(files: Files) -> Repro:
    """Reads and checks a repro's accepted files.

    Raises InputError, with a file and line, for all but errors in Terraform's native syntax.
    One error names every module, file, variable and provider that is missing.
    """
    repro = _load_side(of_side("", files))
    if not (old_files := of_side(OLD_SIDE, files)):
        return repro
    try:
        return _with_old_side(repro, _load_side(old_files))
    except InputError as error:
        raise InputError(str(error), Place(OLD_SIDE)) from None


def _load_side(files: Files) -> Repro:
    with all_problems() as problems:
        return _load(files, problems)


def _with_old_side(today: Repro, old: Repro) -> Repro:
    """One run may take both sides in turn, so it gets every provider and service that either needs."""
    if old.experiment.root != today.experiment.root:
        raise InputError(
            f"the old files must have the same root as today's, {today.experiment.root or '.'!r}"
        )
    cluster = today.experiment.cluster or old.experiment.cluster
    sides = (old.experiment, today.experiment)
    dropped = {name: said for name, said in old.providers.items() if name not in today.providers}
    return replace(
        today,
        experiment=with_aws_of(replace(today.experiment, cluster=cluster), *sides),
        old_experiment=with_aws_of(replace(old.experiment, cluster=cluster), *sides),
        providers={**today.providers, **dropped},
        notes=tuple(with_old_notes(list(today.notes), old.notes)),
    )


def _load(files: Files, problems: Problems) -> Repro:
    check_source_sizes(files)
    contents = followed(files)
    spec = spec_of(contents)
    prepared = prepare(files, spec, problems)
    views = [view for working_folder in prepared.working_folders for view in working_folder.views]
    doubtful = any(view.doubtful for view in views)
    first_uses: dict[str, Place] = {}
    for view in views:
        first_uses |= {name: use.place for name, use in view.provider_uses.items() if name not in first_uses}

    reported = _by_source(spec.reported.providers, first_uses, doubtful, problems)
    good = _by_source(spec.good.providers, first_uses, doubtful, problems)
    pins: list[StatedPin] = []
    for number, step in enumerate(spec.steps, 1):
        pinned_providers = _by_source(step.pins.providers, first_uses, doubtful, problems)
        pinned = {TERRAFORM: step.pins.terraform, **pinned_providers}
        pins += [StatedPin(number, component, version) for component, version in pinned.items() if version]

    locked, locked_by_opentofu = _lock_file(contents, spec.root)
    needs_opentofu = locked_by_opentofu or any(
        working_folder.is_opentofu_only for working_folder in prepared.working_folders
    )
    constraints = _constraints(prepared.working_folders, needs_opentofu)
    providers = {
        name: StatedVersions(
            reported.get(name) or locked.get(name), constraints.get(name, ()), first_uses.get(name)
        )
        for name in (*reported, *first_uses, *(pin.component for pin in pins if pin.component != TERRAFORM))
    }
    notes, experiment = prepared.notes, prepared.experiment
    for each in spec.release_overlays:
        ranges = _by_source(each.constraints.providers, first_uses, doubtful, problems)
        if each.constraints.terraform:
            ranges[TERRAFORM] = each.constraints.terraform
        with problems.noting():
            overlaid = prepare(files, spec, problems, beneath=each.overlay)
            overlay = release_overlay(each.overlay, ranges, prepared, overlaid)
            experiment = replace(
                with_aws_of(experiment, experiment, overlaid.experiment),
                release_overlays=(*experiment.release_overlays, overlay),
                has_modules=experiment.has_modules or overlaid.experiment.has_modules,
            )
            notes.append(describe(each.overlay, overlay))
    kubernetes = spec.reported.kubernetes
    if kubernetes and not prepared.experiment.cluster:
        notes.append(f"The Kubernetes version at {kubernetes.place} is not used, since cluster is false.")
        kubernetes = None
    good = {name: version for name, version in good.items() if name in providers}
    if spec.good.terraform:
        good[TERRAFORM] = spec.good.terraform
    if spec.good.kubernetes and prepared.experiment.cluster:
        good[KUBERNETES] = spec.good.kubernetes
    terraform = spec.reported.terraform or chosen_release(contents, needs_opentofu, spec.root)
    return Repro(
        title=spec.title,
        experiment=experiment,
        terraform=StatedVersions(terraform, constraints.get(TERRAFORM, ())),
        providers=providers,
        kubernetes=StatedVersions(kubernetes),
        target=next(iter(providers)) if reported or len(providers) == 1 else None,
        pins=tuple(pins),
        symptom=spec.symptom,
        accept=spec.accept,
        needs_opentofu=needs_opentofu,
        sources=prepared.sources,
        notes=tuple(notes),
        good=good,
        has_doubtful_syntax=doubtful,
    )


def spec_of(files: Files) -> Spec:
    """Reads and checks the repro.yaml among the files, or gives the defaults if there is none."""
    names = [name for name in SPEC_NAMES if name in files]
    if len(names) > 1:
        raise InputError(f"the repro has both {' and '.join(names)}; keep one")
    if names:
        return read_spec(names[0], decode(names[0], files[names[0]]))
    for path in files:  # ignoring it would answer another question than the one asked
        if re.fullmatch(r"repro\.ya?ml(\.txt|\.ya?ml)?", path, re.IGNORECASE):
            raise InputError(f"rename this file to {SPEC_NAMES[0]}", Place(path))
    return Spec()


def _by_source(
    versions: Mapping[str, Stated], used: Collection[str], doubtful: bool, problems: Problems
) -> dict[str, Stated]:
    """Matches providers, as repro.yaml writes them, to those that the configuration uses."""
    matched: dict[str, Stated] = {}
    for written, version in versions.items():
        source = provider_source(written)
        namesakes = [name for name in used if name.partition("/")[2] == source.partition("/")[2]]
        if "/" not in written and source not in used and len(namesakes) == 1:
            source = namesakes[0]
        if source not in used and not doubtful:
            hint = f"it uses {', '.join(namesakes or used) or 'none'}"
            hint = f"; {hint}" if namesakes else suggestion(source, used, hint)
            problems.add(
                InputError(f"the configuration never uses the provider {source}{hint}", version.place)
            )
        if source in matched:
            problems.add(InputError(f"the provider {source} is given twice", version.place))
        matched[source] = version
    return matched


def _constraints(working_folders: list[WorkingFolder], opentofu: bool) -> dict[str, tuple[Stated, ...]]:
    """Each component's last stated constraints, since an overlay that upgrades contradicts earlier ones."""
    latest: dict[str, tuple[Stated, ...]] = {}
    for working_folder in working_folders:
        stated: dict[str, list[Stated]] = defaultdict(list)
        for module in working_folder.views[-1 if opentofu else 0].modules:
            for component, nodes in module.constraints().items():
                stated[component] += [Stated(text, node.place) for node in nodes if (text := node.literal)]
        latest |= {component: tuple(found) for component, found in stated.items()}
    return latest


def _lock_file(files: Files, root: str) -> tuple[dict[str, Stated], bool]:
    """The locked version of each provider, and whether OpenTofu wrote the file."""
    path = posixpath.join(root, LOCK_FILE)
    lock = Source(path, files.get(path, b""))
    blocks = list(lock.root.labelled("provider"))
    versions = {
        provider_source(block.name): Stated(version.string, version.place)
        for block in blocks
        if (version := block.value.get("version")) and version.string
    }
    return versions, bool(blocks) and all(block.name.startswith(f"{OPENTOFU_REGISTRY}/") for block in blocks)
