"""The changes in a plan, as "replace kubernetes_manifest.a", and the values that they change. No I/O."""

import json
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from bisect_service.domain.documents import Json
from bisect_service.domain.experiment import Step
from bisect_service.domain.transcript import ABSENT, HIDDEN, OUTPUTS_ONLY, UNKNOWN, ChangedValue
from bisect_service.domain.trials import Planned, Value
from bisect_service.upgrade.plan_values import OUTPUT, PlanReader, is_among

Change = tuple[str, str]  # action, address

_MAX_VALUES_OF_A_RESOURCE = 10
_A_COLLECTION = "{...}"
_LEGACY_HEADING = "Terraform will perform the following actions:"
_LEGACY_ACTIONS = {"-/+": "replace", "+": "create", "~": "update", "-": "delete", "<=": "read"}
_LEGACY_CHANGE = re.compile(r"^ {0,2}(-/\+|\+|~|-|<=) (\S+)", re.MULTILINE)


def changes_in_json(plan: Mapping[str, Any]) -> list[Change]:
    """Reads the changes from the output of `terraform show -json`."""
    changes = []
    for resource in plan.get("resource_changes") or []:
        actions = resource["change"]["actions"]
        if actions != ["no-op"]:
            changes.append(("replace" if len(actions) > 1 else actions[0], resource["address"]))
        elif "importing" in resource["change"]:
            changes.append(("import", resource["address"]))
        elif "previous_address" in resource:
            changes.append(("move", resource["address"]))
    return changes


def changes_in_text(output: str) -> list[Change]:
    """Reads the changes from a printed plan, for releases before 0.12, which cannot show one as JSON."""
    listing = output.partition(_LEGACY_HEADING)[2]
    return [(_LEGACY_ACTIONS[sign], address) for sign, address in _LEGACY_CHANGE.findall(listing)]


def drift(step: Step, changes: list[Change]) -> tuple[str, ...]:
    """Returns the changes that fail the step. For a `converged` step, the plan is known not to be empty."""
    if step.kind == "converged":
        return tuple(map(" ".join, changes)) or (OUTPUTS_ONLY,)
    return tuple(" ".join(change) for change in changes if change[0] in step.forbid)


def changed_values(
    step: Step, drifted: Sequence[str], plan: Json, scrub: Callable[[str], str]
) -> tuple[ChangedValue, ...]:
    """Returns the values that a drift changes, with the most telling of each resource first."""
    reader = PlanReader(scrub=scrub)
    addresses = {scrub(change.partition(" ")[2]) for change in drifted}
    # The reader drops an old value whose successor is unknown, unless it is not told so.
    as_if_known = reader.changes(_without_unknowns(plan))
    values: list[ChangedValue] = []
    for address, planned in reader.changes(plan).items():
        is_output = address.startswith(OUTPUT) and step.kind == "converged"
        if is_output or (address in addresses and planned.action in ("update", "replace")):
            found = _values_of(address, planned, as_if_known[address].before)
            # Beside a resource's change, an output that is not known yet only follows from it.
            if is_output and OUTPUTS_ONLY not in drifted:
                found = [each for each in found if each.after != UNKNOWN]
            values += found[:_MAX_VALUES_OF_A_RESOURCE]
    return tuple(values)


def _without_unknowns(plan: Json) -> Json:
    known: Json = {"after_unknown": {}}
    resources = plan.get("resource_changes") or ()
    outputs = plan.get("output_changes") or {}
    return {
        "resource_changes": [each | {"change": each["change"] | known} for each in resources],
        "output_changes": {name: change | known for name, change in outputs.items()},
    }


def _values_of(address: str, planned: Planned, old: Mapping[str, Value]) -> list[ChangedValue]:
    """The values that force a replacement, then those that are overwritten, and then the new ones."""

    def forces(name: str) -> bool:
        forcing = planned.forced_by
        return forcing is not None and (is_among(name, [forcing]) or is_among(forcing, [name]))

    known = []
    for name in planned.before | planned.after:
        if not is_among(name, planned.unknown):
            before, after = _shown(planned.before.get(name), planned.after.get(name))
            known.append(ChangedValue(address, name, before, after, forces(name)))
    # Much becomes unknown only because something else changes.
    unknown = [
        ChangedValue(address, name, _old_value(name, old), UNKNOWN, forces(name))
        for name in dict.fromkeys(planned.unknown)
        if forces(name) or not (known or planned.action == "replace")
    ]
    values = [*known, *unknown]
    if planned.forced_by and not any(each.forces_replacement for each in values):
        # Such as an empty map that becomes null, which the reader takes for the same value.
        values.append(ChangedValue(address, planned.forced_by, ABSENT, ABSENT, forces_replacement=True))
    return sorted(values, key=lambda each: (not each.forces_replacement, each.before == ABSENT))


def _old_value(name: str, old: Mapping[str, Value]) -> str:
    if name not in old and any(is_among(part, [name]) for part in old):
        return _A_COLLECTION
    return _shown(old.get(name))[0]


def _shown(*values: Value | None) -> list[str]:
    """Returns these values of one attribute as text. If one is sensitive, none is shown."""
    is_hidden = any(value.is_sensitive for value in values if value)
    return [
        ABSENT if value is None else HIDDEN if is_hidden else json.dumps(value.shown, ensure_ascii=False)
        for value in values
    ]
