"""Makes the trials of an upgrade check: runs whose plans are kept."""

import secrets
from collections.abc import Mapping
from dataclasses import replace

from bisect_service.domain.documents import Json
from bisect_service.domain.experiment import Experiment, Mode, Step, Toolset
from bisect_service.domain.operations import ListResources, TryReleases
from bisect_service.domain.transcript import Transcript
from bisect_service.domain.trials import FIRST_PLAN, PLAN_AFTER_APPLY, Changes, Depth, Trial
from bisect_service.outcome.diagnostics import Diagnostic, split_output
from bisect_service.outcome.emulator import calls_in
from bisect_service.repro.clock import reads_clock
from bisect_service.repro.model import Repro
from bisect_service.upgrade.dependencies import needs_in
from bisect_service.upgrade.plan_values import PlanReader
from workers.operations.trial_steps import starting_from, with_steps
from workers.runner import Runner
from workers.terraform.cell_run import PlanWatch
from workers.terraform.commands import runs_terraform

# Only the one process of a local command holds real secrets, so a key that dies with it serves a whole job.
_KEY_FOR_SECRETS = secrets.token_bytes(32)
_STEPS: dict[Depth, list[Step]] = {
    "validate": [Step("validate")],
    "plan": [Step("plan")],
    # The first apply is on the old releases. What it cannot create is left out of the comparison.
    "apply": [Step("apply", expect="any"), Step("plan"), Step("apply"), Step("plan")],
}
_OLD_APPLY, _NEW_PLAN, _PLAN_AGAIN = 1, 2, 4
_OF_TARGETING = "Resource targeting is in effect"


async def try_releases(order: TryReleases, runner: Runner, repro: Repro, toolset: Toolset) -> Trial:
    """One trial, with a real init."""
    experiment = _side(repro, order.old_files)
    reader = PlanReader(_KEY_FOR_SECRETS, experiment.held.scrub) if experiment.held else PlanReader()
    plans: dict[int, Changes] = {}

    def keep(number: int, plan: Json) -> bool:
        plans[number] = reader.changes(plan)
        return bool(plans[number])

    if order.depth == "steps":
        return await _try_own_steps(order, runner, experiment, toolset, reader)
    # A value that follows the clock must differ from the applied one in every trial, and not only in some.
    watch = PlanWatch(keep, in_later_second=order.depth == "apply" and reads_clock(experiment))
    stepped = with_steps(experiment, _STEPS[order.depth], order.targets)
    if order.depth == "apply" and repro.old_experiment:
        stepped = starting_from(with_steps(repro.old_experiment, _STEPS["apply"], order.targets), stepped)
    transcript = await runner.run(stepped, toolset, Mode.INIT, alone=order.alone, watch=watch)
    failures = [replace(each, expect="pass") for each in transcript if each.exit_code != 0 or each.unserved]
    calls = list(calls_in([entry for entry in transcript if entry.step <= _NEW_PLAN]) or ())
    if order.depth != "apply":
        seconds = _seconds(transcript, {1: FIRST_PLAN if order.depth == "plan" else "validate"})
        return Trial(plans.get(1, {}), _warnings(transcript), next(iter(failures), None), seconds, calls)
    on_old = next((entry for entry in failures if entry.step <= _OLD_APPLY), None)
    on_new = next((entry for entry in failures if entry.step > _OLD_APPLY), None)
    if _NEW_PLAN not in plans or (on_new and on_new.step == _NEW_PLAN):
        return Trial(failed=on_new or on_old, calls=calls, old_apply_failed=on_old)
    return Trial(
        plans[_NEW_PLAN],
        seconds=_seconds(transcript, {_NEW_PLAN: PLAN_AFTER_APPLY}),
        calls=calls,
        old_apply_failed=on_old,
        new_apply_failed=on_new,
        changes_again=None if on_new else plans.get(_PLAN_AGAIN),
    )


async def _try_own_steps(
    order: TryReleases, runner: Runner, experiment: Experiment, toolset: Toolset, reader: PlanReader
) -> Trial:
    """Takes the repro's steps as they are, for their times and for the outputs that they leave."""
    outputs: Changes = {}
    watch = PlanWatch(keep_outputs=lambda shown: outputs.update(reader.outputs(shown)))
    transcript = await runner.run(experiment, toolset, Mode.INIT, alone=order.alone, watch=watch)
    calls = list(calls_in(transcript) or ())
    if failed := next((each for each in transcript if each.unserved or not each.is_as_expected), None):
        return Trial(failed=failed, calls=calls)
    names = {
        number: f"step {number} ({step.command[0] if step.command else step.kind})"
        for number, step in enumerate(experiment.steps, 1)
        if runs_terraform(step)
    }
    return Trial(outputs, seconds=_seconds(transcript, names), calls=calls)


def _seconds(transcript: Transcript, names: Mapping[int, str]) -> dict[str, float]:
    """How long each of these steps took, apart from an init before it. A step that failed is not timed."""
    seconds = {}
    for number, name in names.items():
        own = [each for each in transcript if each.step == number and not each.command.endswith(" init")]
        if own and all(each.is_as_expected for each in own):
            seconds[name] = sum(each.seconds for each in own)
    return seconds


async def list_resources(
    order: ListResources, runner: Runner, repro: Repro, toolset: Toolset
) -> dict[str, list[str]]:
    """Each resource, with the types of provider and the data sources that it depends on.

    Empty if Terraform cannot list them whole.
    """
    graph = Step("command", ("graph", "-type=plan"))
    last = (await runner.run(with_steps(_side(repro, order.old_files), [graph], ()), toolset, Mode.INIT))[-1]
    is_whole = last.exit_code == 0 and " bytes left out]" not in last.output
    return needs_in(last.output) if is_whole else {}


def _side(repro: Repro, old_files: bool) -> Experiment:
    return repro.old_experiment if old_files and repro.old_experiment else repro.experiment


def _warnings(transcript: Transcript) -> list[str]:
    """Each warning's summary, with the line that it points at.

    Those of init are about the sandbox's mirror.
    """
    parts = (part for entry in transcript if entry.step for part in split_output(entry.output))
    warnings = (part for part in parts if isinstance(part, Diagnostic) and not part.is_error)
    worded = (f"{each.summary} ({each.place})" if each.place else each.summary for each in warnings)
    return [each for each in dict.fromkeys(worded) if not each.startswith(_OF_TARGETING)]
