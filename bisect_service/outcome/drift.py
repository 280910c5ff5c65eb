"""What a drift changes, in words, and whether it goes away."""

from collections.abc import Sequence
from itertools import takewhile

from msgspec import UNSET

from bisect_service.domain.cells import Diff, Harm
from bisect_service.domain.transcript import ABSENT, HIDDEN, OUTPUTS_ONLY, ChangedValue, Entry
from bisect_service.outcome.text import flatten, shorten

_MAX_NAME_CHARACTERS = 100
_MAX_VALUE_CHARACTERS = 40
_CHARACTERS_BEFORE_A_DIFFERENCE = 12
_MAX_SEARCHED_VALUES = 100


def in_order(changes: Sequence[str]) -> list[str]:
    """A drift's changes, with those last that touch no object."""
    return sorted(changes, key=lambda change: (change.startswith(("import ", "move ", "read ")), change))


def values_in_words(change: str, entry: Entry) -> str:
    """The end of a change's headline: the first attribute, with both values. Empty if none is known."""
    address = change.partition(" ")[2]
    values = [each for each in entry.values or () if change == OUTPUTS_ONLY or each.address == address]
    if not values:
        return ""
    first = values[0]
    name = first.attribute
    if change == OUTPUTS_ONLY:
        name = f"{name} of {first.address}" if name else first.address
    name = shorten(flatten(name), _MAX_NAME_CHARACTERS)
    if first.forces_replacement:
        return f", because of {name}, which {_movement(first)}"
    return f": {name} {_movement(first)}" + (", among other changes" if len(values) > 1 else "")


def searchable_values(entry: Entry) -> tuple[str, ...]:
    """A line for each changed value, so that a search finds those that the headline leaves out or cuts."""
    values = (entry.values or ())[:_MAX_SEARCHED_VALUES]
    return tuple(f"{each.address} {each.attribute} {each.before} {each.after}" for each in values)


def diff_of(entry: Entry) -> Diff | None:
    """What one more apply did to a plan that was not empty. None if that is not known."""
    return None if entry.lasting is UNSET else Diff(lasting=entry.lasting, harm=_harm(entry))


def _harm(entry: Entry) -> Harm | None:
    actions = {change.partition(" ")[0] for change in entry.drift}
    if actions & {"replace", "delete"}:
        return "destroys"
    if "create" in actions:
        return "creates"
    if entry.values is UNSET or any(each.before != ABSENT for each in entry.values):
        return "overwrites"
    return None


def _movement(value: ChangedValue) -> str:
    if value.before == value.after:
        return "changes (its values are hidden)" if value.before == HIDDEN else "changes"
    before, after = flatten(value.before), flatten(value.after)
    # Long values often begin alike, so they are cut around the place where they part.
    alike = len(list(takewhile(lambda pair: pair[0] == pair[1], zip(before, after, strict=False))))
    start = alike - _CHARACTERS_BEFORE_A_DIFFERENCE
    if start > 0 and max(len(before), len(after)) > _MAX_VALUE_CHARACTERS:
        before, after = f"...{before[start:]}", f"...{after[start:]}"
    return f"goes from {shorten(before, _MAX_VALUE_CHARACTERS)} to {shorten(after, _MAX_VALUE_CHARACTERS)}"
