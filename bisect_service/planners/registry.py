"""Every kind of job, by name.

To add one: write its module here with a `JobKind`, list that below, give it a result in `domain/results.py`
and `domain/job.py`, and word that result in `report/`.
"""

from collections.abc import Sequence
from dataclasses import fields

from bisect_service.domain.components import KUBERNETES
from bisect_service.domain.errors import InputError
from bisect_service.domain.options import MAX_REPEATS, JobOptions, Kind, Options
from bisect_service.planners import (
    bisect,
    import_report,
    matrix,
    nightly,
    predict,
    reduce,
    run,
    triage,
    upgrade,
)
from bisect_service.planners.plan import JobKind, Planner
from bisect_service.planners.reported_releases import Catalog, engine_of, other_engine_of, resolve_reported
from bisect_service.planners.search_space import SearchSpace
from bisect_service.planners.selection import Selection
from bisect_service.planners.upgrade_releases import lines_from_good
from bisect_service.repro.clock import reads_clock
from bisect_service.repro.model import Repro

KINDS: dict[Kind, JobKind] = {
    "bisect": bisect.KIND,
    "matrix": matrix.KIND,
    "run": run.KIND,
    "predict": predict.KIND,
    "import": import_report.KIND,
    "reduce": reduce.KIND,
    "triage": triage.KIND,
    "upgrade": upgrade.KIND,
}


def planner_for(options: JobOptions) -> Planner:
    """A job of any kind that starts from a report tries it first, and a night's matrix has a memory."""
    if options.draft:
        return import_report.plan_draft
    return nightly.plan_night if options.nightly and options.kind == "matrix" else KINDS[options.kind].plan


def check_options(options: Options) -> None:
    """Raises InputError for an option that this kind of job does not take, or that is out of range."""
    for option in fields(Options)[1:]:  # after `kind`
        value = getattr(options, option.name)
        if value != option.default and value != () and option.name not in KINDS[options.kind].takes:
            *others, last = (name for name, kind in KINDS.items() if option.name in kind.takes)
            owners = f"{', '.join(others)} and {last}" if others else last
            raise InputError(f"{option.name} belongs to {owners}, not {options.kind}")
    if options.quick and options.exhaustive:
        raise InputError("choose one of quick and exhaustive")
    if not 1 <= options.repeat <= MAX_REPEATS:
        raise InputError(f"repeat must be from 1 to {MAX_REPEATS}")


def resolve_releases(
    repro: Repro, options: JobOptions, catalog: Catalog, notes: Sequence[str] = ()
) -> SearchSpace:
    """A job's search space, from the source's lists of releases."""
    kind = KINDS[options.kind]
    varied = kind.varies(repro, options)
    reported = resolve_reported(repro, catalog)
    other_engine = None
    # Terraform cannot read .tofu files, so it has nothing to say about them.
    if kind.compares_engines and "terraform" in varied.axes and not repro.needs_opentofu:
        other_engine = next(reversed(catalog[other_engine_of(repro)]), None)
    shown = (varied.target or "", *repro.providers, engine_of(repro), KUBERNETES)
    selection = Selection(repro, options, varied, catalog, reported)
    return SearchSpace(
        candidates=reported.candidates,
        axes=kind.selects(selection),
        target=varied.target,
        other_engine=other_engine,
        unavailable=reported.unavailable,
        notes=(*notes, *repro.notes),
        known={name: [release.label for release in catalog[name]] for name in shown if name in catalog},
        fallbacks=reported.fallbacks,
        reads_clock=reads_clock(repro.experiment),
        from_good=lines_from_good(selection) if kind.starts_from_good else (),
    )
