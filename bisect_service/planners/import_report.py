"""The import job, and the start of any job that is given a report: the draft is completed and tried."""

from collections.abc import Sequence
from dataclasses import replace

from msgspec import UNSET, UnsetType

from bisect_service.domain.experiment import Toolset, repro_id_of
from bisect_service.domain.operations import CompleteDraft, DraftTrial
from bisect_service.domain.results import ImportResult
from bisect_service.planners.plan import CompletedDraft, JobKind, Plan, PlanContext
from bisect_service.planners.selection import varying
from bisect_service.report.summary import summarise
from bisect_service.repro.files.files_json import files_from_json, files_json
from bisect_service.repro.model import Files


def plan_draft(context: PlanContext) -> Plan:
    """Tries the draft. If a reported release is not available, its neighbours are tried in turn."""
    draft = context.options.draft
    assert draft
    operation = CompleteDraft(context.repro_id, draft.symptom, draft.steps_were_listed)
    trials: list[tuple[Toolset, DraftTrial]] = []
    for toolset in context.search_space.candidates:
        state = context.operations.state_of(operation, toolset)
        if state.requests:
            return Plan(state.requests)
        trial = state.output() or _not_tried(state.fault)
        trials.append((toolset, trial))
        if trial.reproduces:
            break
    toolset, trial = max(trials, key=lambda pair: _worth(pair[1]))
    files = {**context.draft_files, **files_from_json(trial)}
    # Any other kind of job says itself which neighbour it took.
    neighbours = _neighbours_taken(context, toolset) if context.kind.needs_report else []
    assumed, missing = [*draft.assumed, *neighbours, *trial.assumed], [*draft.missing, *trial.missing]
    completed = CompletedDraft(files, [*assumed, *(f"Missing: {each}" for each in missing)])
    emulator = UNSET if trial.reproduces is None else context.emulator
    answer = import_result(files, assumed, missing, trial.reproduces, emulator)
    return Plan([], answer, completed_draft=completed)


def import_result(
    files: Files,
    assumed: Sequence[str],
    missing: Sequence[str],
    reproduces: bool | None,
    emulator: str | UnsetType = UNSET,
) -> ImportResult:
    """The answer of an import that ends with these files."""
    result = ImportResult(
        **vars(files_json(files)),
        repro=repro_id_of(files),
        assumed=list(assumed),
        missing=list(missing),
        reproduces=reproduces,
        emulator=emulator,
    )
    return replace(result, summary=summarise(result))


def _not_tried(fault: str | None) -> DraftTrial:
    return DraftTrial(
        assumed=[], missing=[f"A trial run, which a fault of ours prevented: {fault}"], reproduces=None
    )


def _worth(trial: DraftTrial) -> tuple[bool, bool, bool]:
    """Ranks trials: one that reproduces, then one that ran on releases that support the repro."""
    return bool(trial.reproduces), trial.reproduces is not None, not trial.unsupported


def _neighbours_taken(context: PlanContext, toolset: Toolset) -> list[str]:
    unavailable = context.search_space.unavailable
    return [
        f"{release.product} {unavailable[release.product]} is not available, so {release.label} stands in."
        for release in toolset.unpinned_releases
        if release.product in unavailable
    ]


KIND = JobKind(
    takes=("target", "plain", "fresh"),
    varies=lambda repro, options: varying(repro, options, [], one_provider=False),
    selects=lambda selection: {},
    plan=plan_draft,
    runs_cells=False,
    needs_report=True,
)
