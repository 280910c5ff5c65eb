"""A bisect whose reported cell does not fail: it finds what else differs from the good releases."""

from collections.abc import Iterator
from dataclasses import replace

from bisect_service.domain.components import component, name_of
from bisect_service.domain.results import BisectResult, Recommendation
from bisect_service.domain.upgrades import UpgradeResult
from bisect_service.planners.plan import Plan, PlanContext, Planner
from bisect_service.planners.trials import Waiting
from bisect_service.planners.upgrade import check_upgrade
from bisect_service.report.upgrades import upgrade_remarks


def with_changes(planner: Planner) -> Planner:
    """The same planner, which also compares the good releases with reported ones that pass."""

    def plan_with_changes(context: PlanContext) -> Plan:
        plan = planner(context)
        answer = plan.answer
        if not context.search_space.from_good or not isinstance(answer, BisectResult):
            return plan
        answer = replace(answer, notes=[*answer.notes, *_notes_on_good(context, answer)])
        # A symptom names a failure, which may be flaky, so all the tries to reproduce it come first.
        if answer.conclusion != "not-reproduced" or (context.has_symptom and not plan.is_finished):
            return replace(plan, answer=answer)
        has_own_steps = [step.kind for step in context.repro.experiment.steps] != ["plan"]
        try:
            compared = check_upgrade(context, context.search_space.from_good, with_own_steps=has_own_steps)
        except Waiting as waiting:
            return waiting.plan(answer)
        answer = _with_findings(answer, compared)
        return replace(plan, answer=answer) if compared.verdict == "safe" else Plan([], answer)

    return plan_with_changes


def _with_findings(answer: BisectResult, compared: UpgradeResult) -> BisectResult:
    return replace(
        answer,
        conclusion="changed" if compared.findings else answer.conclusion,
        findings=compared.findings,
        unsearched=[name for name in answer.unsearched if name not in compared.moves],
        pin=_pin(compared),
        runs=answer.runs + compared.runs,
        notes=list(dict.fromkeys([*answer.notes, *compared.notes, *upgrade_remarks(compared)])),
    )


def _pin(compared: UpgradeResult) -> Recommendation | None:
    """The one release to hold back, if that is enough and the changes are worth avoiding."""
    held = [name for name, label in compared.safe_up_to.items() if label != compared.moves[name].new]
    is_in_doubt = all(each.new_calls for each in compared.findings if each.kind != "warning")
    if len(held) != 1 or compared.is_cleared_by_one_apply or is_in_doubt:
        return None
    (name,) = held
    return Recommendation(axis=component(name).axis, component=name, version=compared.safe_up_to[name])


def _notes_on_good(context: PlanContext, answer: BisectResult) -> Iterator[str]:
    """Says where a good version was replaced, or turned out bad."""
    for good, *_ in context.search_space.from_good:
        said = context.repro.good["terraform" if good.component.is_engine else good.product].text
        if said.removeprefix("v") != good.label:
            yield f"For the good {name_of(good.product)} {said}, {good.label} was taken."
        verdicts = {
            each.version: each.verdict
            for axis in answer.axes.values()
            for each in axis.releases
            if axis.component == good.product and each.basis == "measured"
        }
        if verdicts.get(good.label) == "bad":
            yield (
                f"{name_of(good.product)} {good.label} was given as good, "
                "but with the other reported releases it is bad."
            )
