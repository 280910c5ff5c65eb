"""The import job, and the start of any job that is given a report: the draft is completed and tried."""

from collections.abc import Sequence
from dataclasses import replace

from msgspec import UNSET, UnsetType

from bisect_service.domain.components import name_of
from bisect_service.domain.experiment import Toolset, repro_id_of
from bisect_service.domain.operations import CompleteDraft, DraftTrial
from bisect_service.domain.options import Kind
from bisect_service.domain.results import ImportResult, TriageResult
from bisect_service.domain.versions import is_above
from bisect_service.importer.releases import with_available_releases
from bisect_service.planners.plan import CompletedDraft, JobKind, Plan, PlanContext
from bisect_service.planners.selection import varying
from bisect_service.report.summary import summarise
from bisect_service.repro.files.files_json import files_from_json, files_json
from bisect_service.repro.model import Files


def plan_draft(context: PlanContext) -> Plan:
    """Tries the draft. If a reported release is not available, its neighbours are tried in turn."""
    draft = context.options.draft
    assert draft
    good = tuple(line[0] for line in context.search_space.from_good)
    operation = CompleteDraft(context.repro_id, draft.symptom, good)
    trials: list[tuple[Toolset, DraftTrial]] = []
    for toolset in context.search_space.candidates:
        state = context.operations.state_of(operation, toolset)
        if state.requests:
            return Plan(state.requests)
        trials.append((toolset, _on_stand_ins(state.output() or _not_tried(state.fault), context, toolset)))
        if trials[-1][1].reproduces:
            break
    toolset, trial = max(trials, key=lambda pair: _worth(pair[1]))
    tried = files_from_json(trial) if trial.files else context.draft_files
    files, fitted = with_available_releases(tried, context.search_space.known)
    # Any other kind of job says itself which neighbour it took.
    neighbours = _neighbours_taken(context, toolset) if context.kind.needs_report else []
    assumed = [*draft.assumed, *fitted, *neighbours, *trial.assumed]
    # What the text seemed to lack was not needed, if the failure shows without it.
    missing = list(dict.fromkeys([*(() if trial.reproduces else draft.missing), *trial.missing]))
    completed = CompletedDraft(files, [*assumed, *(f"Missing: {each}" for each in missing)])
    emulator = context.emulator if trial.outcome else UNSET
    answer = import_result(files, assumed, missing, trial.reproduces, trial.outcome, emulator)
    return Plan([], answer, completed_draft=completed)


def _on_stand_ins(trial: DraftTrial, context: PlanContext, toolset: Toolset) -> DraftTrial:
    """A release that is older than the reported one proves nothing by lacking a feature.

    Where nothing reproduces, the reported releases that could not be had count as missing.
    """
    unavailable = context.search_space.unavailable
    stand_ins = [release for release in toolset.unpinned_releases if release.product in unavailable]
    stated = [(toolset.terraform, context.repro.terraform), (toolset.kubernetes, context.repro.kubernetes)]
    stated += [(release, context.repro.providers[release.product]) for release in toolset.providers]
    is_older = any(
        release and said.reported and not is_above(said.reported.text, release.label)
        for release, said in stated
    )
    if trial.unsupported and is_older:
        trial = replace(trial, reproduces=False)
    if trial.reproduces is not False or not stand_ins:
        return trial
    names = " and ".join(f"{name_of(each.product)} {unavailable[each.product]}" for each in stand_ins)
    return replace(trial, missing=[f"The reported {names}, which the source lacks.", *trial.missing])


def import_result(
    files: Files,
    assumed: Sequence[str],
    missing: Sequence[str],
    reproduces: bool | None,
    outcome: str | None = None,
    emulator: str | UnsetType = UNSET,
) -> ImportResult:
    """The answer of an import that ends with these files."""
    result = ImportResult(
        **vars(files_json(files)),
        repro=repro_id_of(files),
        assumed=list(assumed),
        missing=list(missing),
        reproduces=reproduces,
        outcome=outcome or UNSET,
        emulator=emulator,
    )
    return replace(result, summary=summarise(result))


def as_answer_of(kind: Kind, imported: ImportResult) -> ImportResult:
    """The answer of a job that ends with its import. A triage does so if no run shows the failure."""
    return TriageResult(**vars(imported)) if kind == "triage" else imported


def _not_tried(fault: str | None) -> DraftTrial:
    return DraftTrial(
        assumed=[], missing=[f"A trial run, which a fault of ours prevented: {fault}"], reproduces=None
    )


def _worth(trial: DraftTrial) -> tuple[bool, ...]:
    """Ranks trials: one that reproduces, then one that ran on releases that support the repro, and failed."""
    return bool(trial.reproduces), bool(trial.outcome), not trial.unsupported, trial.reproduces is None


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
    starts_from_good=True,
    needs_report=True,
)
