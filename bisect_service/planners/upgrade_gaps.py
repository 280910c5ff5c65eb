"""Leaves out of an upgrade check what the emulated AWS cannot serve, on the old releases or the new."""

from collections.abc import Mapping, Sequence

from bisect_service.domain.components import AWS_PROVIDER, component
from bisect_service.domain.experiment import Toolset
from bisect_service.domain.transcript import Entry
from bisect_service.planners.trials import Trials
from bisect_service.upgrade.dependencies import as_targets, failed_blocks_in, without
from bisect_service.upgrade.differences import failure_of


def unserved_needs(unserved: Entry, needs: Mapping[str, Sequence[str]], left_out: set[str]) -> set[str]:
    """What to leave out next for an unserved request: the blocks that it failed, or else all of AWS."""
    named = (failed_blocks_in(unserved.output) & needs.keys()) - left_out
    return named or {component(AWS_PROVIDER).short_name}


def note_on(unserved: Entry, what: str) -> str:
    """Says which operation kept something from being done."""
    return f"{failure_of(unserved).headline}, so not everything could be {what}."


def narrow_the_apply(trials: Trials, new: Toolset, not_planned: Sequence[str]) -> tuple[set[str], list[str]]:
    """The blocks that the emulator serves in an apply and the plan after it, and notes on the rest.

    If there are any, `trials` is left applying only those.
    """
    needs, left_out, notes = trials.needs(), set[str](), []
    chosen = tuple(address for address in needs if address not in not_planned)
    while unserved := trials.get([("apply", new, 1)])[0].unserved:
        notes.append(note_on(unserved, "applied and planned again"))
        left_out |= unserved_needs(unserved, needs, left_out)
        if not (chosen := without(left_out, chosen, needs)):
            break
        trials.apply_targets = as_targets(chosen, needs)
    return set(chosen), notes
