"""Finds how far a configuration gets in a sandbox on its old releases. An upgrade is checked that far."""

from dataclasses import dataclass, field

from bisect_service.domain.components import component
from bisect_service.domain.errors import InputError
from bisect_service.domain.experiment import Toolset
from bisect_service.domain.transcript import Entry
from bisect_service.domain.trials import Depth
from bisect_service.outcome.suspects import suspects_among
from bisect_service.planners.mistakes import input_cure
from bisect_service.planners.plan import PlanContext
from bisect_service.planners.trials import Trials
from bisect_service.planners.upgrade_gaps import narrow_the_apply, note_on, unserved_needs
from bisect_service.upgrade.dependencies import (
    as_targets,
    data_sources_in,
    missed_targets,
    without,
)
from bisect_service.upgrade.differences import failure_of, in_words, without_indexes
from bisect_service.upgrade.plan_values import OUTPUT

_OF_THE_SANDBOX = ("credentials", "network", "cloud")
# These providers need nothing that a sandbox lacks, so an error of theirs is the configuration's own.
_SELF_CONTAINED = {"archive", "cloudinit", "local", "null", "random", "template", "time", "tls"}


@dataclass
class Reach:
    """The depths at which trials are compared, and the resources that they leave out."""

    depths: list[Depth] = field(default_factory=list)
    applied: set[str] = field(default_factory=set)
    not_applied: list[str] = field(default_factory=list)
    not_planned: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def depth(self) -> Depth:
        """How far every resource went."""
        if "validate" in self.depths:
            return "validate"
        return "plan" if self.not_applied or "apply" not in self.depths else "apply"


def find_reach(context: PlanContext, trials: Trials, old: Toolset, new: Toolset) -> Reach:
    """Raises InputError if the configuration fails on the old releases for a reason of its own."""
    reach = Reach()
    # Most configurations go all the way, so everything that a safe upgrade needs is asked for at once.
    if not trials.made("plan", old):
        trials.get([("apply", new, 1), ("plan", old, 1), ("plan", new, 1)])
    if failed := _what_stops_a_plan(context, trials, old, new):
        if not failed.unserved:
            _refuse_if_input(context, trials, old, failed)
            reach.notes.append(f"The old releases cannot plan it all in a sandbox: {in_words(failed)}")
        reach.depths.append("validate")
        plannable = _plannable(context, trials, old, new, reach.notes)
        reach.not_planned = [address for address in trials.needs() if address not in plannable]
        if not plannable:
            return reach
    upgraded, first_plan, new_plan = trials.get([("apply", new, 1), ("plan", old, 1), ("plan", new, 1)])
    if new_plan.failed and failure_of(new_plan.failed).out_of_reach:
        note = f"The new releases cannot plan it all in a sandbox: {in_words(new_plan.failed)}"
        return Reach(["validate"], notes=[*reach.notes, note])
    resources = [address for address in first_plan.changes if not address.startswith(OUTPUT)]
    reach.not_planned += missed_targets(trials.targets, resources)
    reach.depths.append("plan")
    if upgraded.unserved:
        served, notes = narrow_the_apply(trials, new, reach.not_planned)
        reach.notes += notes
        reach.not_applied = [address for address in resources if without_indexes(address) not in served]
        if not served:
            return reach
        resources = [address for address in resources if address not in reach.not_applied]
        (upgraded,) = trials.get([("apply", new, 1)])
    if upgraded.new_apply_failed and upgraded.new_apply_failed.unserved:
        reach.notes.append(note_on(upgraded.new_apply_failed, "applied on the new releases"))
    if failed := upgraded.old_apply_failed:
        reach.notes.append(f"The old releases cannot apply it all in a sandbox: {in_words(failed)}")
        (control,) = trials.get([("apply", old, 1)])
        if control.failed or failed.exit_code is None:
            reach.not_applied += resources
            return reach
        reach.not_applied += [address for address in resources if address in control.changes] or resources
    elif upgraded.failed and (failed := trials.get([("apply", old, 1)])[0].failed):
        # Both sides fail in the plan after the apply, so their having no difference there shows nothing.
        reach.notes.append(f"The old releases cannot plan again after their own apply: {in_words(failed)}")
        reach.not_applied += resources
    reach.depths.append("apply")
    reach.applied = set(resources) - set(reach.not_applied)
    return reach


def _what_stops_a_plan(context: PlanContext, trials: Trials, old: Toolset, new: Toolset) -> Entry | None:
    """The failure of a first plan on the old releases, or a request of the new ones that goes unserved."""
    failed = trials.get([("plan", old, 1)])[0].failed
    return failed or (trials.get([("plan", new, 1)])[0].unserved if context.emulator else None)


def _refuse_if_input(context: PlanContext, trials: Trials, old: Toolset, failed: Entry) -> None:
    """A plan may fail for want of a network or credentials. Any other error is the configuration's own."""
    failure = failure_of(failed)
    is_of_the_sandbox = _is_of_the_sandbox(failed)
    if not is_of_the_sandbox and (cure := input_cure(context, failure, failed.output)):
        raise InputError(f"{cure}\n\n{failure.headline}")
    (validated,) = trials.get([("validate", old, 1)])
    if validated.failed or not (is_of_the_sandbox or set(_blamed(context, failed)) - _SELF_CONTAINED):
        which = "the good releases, and not on the reported ones"
        if not context.search_space.from_good:
            which = (
                "the releases that the upgrade starts from. "
                "If those are not the ones that you use, give --from NAME=VERSION"
            )
        raise InputError(f"the configuration fails on {which}.\n\n{in_words(validated.failed or failed)}")


def _is_of_the_sandbox(failed: Entry) -> bool:
    mistake = failure_of(failed).mistake
    return mistake is not None and mistake.kind in _OF_THE_SANDBOX


def _plannable(
    context: PlanContext, trials: Trials, old: Toolset, new: Toolset, notes: list[str]
) -> tuple[str, ...]:
    """The resources that plan once what fails, and all that depends on it, is left out.

    If there are any, `trials` is left targeting them. Each gap of the emulator is added to `notes`.
    """
    needs, left_out = trials.needs(), set[str]()
    targets = tuple(needs)
    failing = _what_stops_a_plan(context, trials, old, new)
    while failing:
        # A data source that asks an empty cluster, or Google, is no reason to give up on its provider.
        unread = (data_sources_in(failing.output) & needs.keys()) - left_out
        if failing.unserved:
            notes.append(note_on(failing, "planned"))
            left_out |= unserved_needs(failing, needs, left_out)
        elif unread and (failure_of(failing).out_of_reach or not _is_of_the_sandbox(failing)):
            left_out.update(unread)
        else:
            left_out.update(_blamed(context, failing))
        if not (targets := without(left_out, targets, needs)):
            return ()
        trials.targets = as_targets(targets, needs)
        failing = _what_stops_a_plan(context, trials, old, new)
        if failing and _blamed(context, failing):  # the first failure may have hidden a mistake
            _refuse_if_input(context, trials, old, failing)
    return targets


def _blamed(context: PlanContext, failed: Entry) -> list[str]:
    """The types of the providers that a failure names."""
    sources = suspects_among(context.repro.providers, failure_of(failed).suspects)
    return [component(source).short_name for source in sources]
