"""The triage job: a report is imported, and the repro is then bisected and reduced."""

from dataclasses import replace

from bisect_service.domain.errors import Fault
from bisect_service.domain.results import BisectResult, ReduceResult, TriageResult
from bisect_service.planners import bisect
from bisect_service.planners.plan import Plan, PlanContext
from bisect_service.planners.reduce import plan_after_bisect
from bisect_service.report.summary import summarise
from bisect_service.repro.files.files_json import files_json


def plan_triage(context: PlanContext) -> Plan:
    """Plans what follows the import. A reduction that cannot be made leaves the rest of the answer."""
    search, imported = bisect.KIND.plan(context), context.options.imported
    if not search.is_finished:
        return search
    assert imported and isinstance(search.answer, BisectResult)
    found = replace(search.answer, title=context.repro.title, emulator=context.emulator)
    answer = TriageResult(
        **vars(files_json(context.draft_files)),
        repro=context.repro_id,
        assumed=list(imported.assumed),
        missing=list(imported.missing),
        reproduces=imported.reproduces,
        outcome=imported.outcome,
        bisect=replace(found, summary=summarise(found)),
    )
    if found.reported.verdict == "bad":
        try:
            reduction = plan_after_bisect(context, context.reproduction(), found)
        except Fault as fault:
            answer = replace(answer, notes=[f"A fault of ours prevented the reduction: {fault}"])
        else:
            if not isinstance(small := reduction.answer, ReduceResult):
                return reduction
            answer = replace(answer, files=small.files, binary_files=small.binary_files, links=small.links)
            answer = replace(answer, repro=small.repro, lines=small.lines)
    return Plan([], answer, predicted_verdicts=search.predicted_verdicts)


KIND = replace(bisect.KIND, plan=plan_triage, needs_report=True)
