"""What one night's cells show that the night before did not."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import fields
from typing import NamedTuple

from msgspec import UNSET

from bisect_service.domain.cells import CellResult, CellVerdict
from bisect_service.domain.components import name_of
from bisect_service.domain.results import Change, ChangeKind
from bisect_service.domain.revisions import revision
from bisect_service.domain.versions import adjacent
from bisect_service.outcome.emulator import some_operations
from bisect_service.outcome.text import counted
from bisect_service.report.ranges import edge_between, versions_of

_MOST_PRESSING_FIRST: tuple[ChangeKind, ...] = ("broken", "fixed", "flaky", "inconclusive", "new")
_Place = frozenset[tuple[str, str]]  # a cell's release of each component


class _Cause(NamedTuple):
    kind: ChangeKind
    component: str = ""  # with the next two, where one new release brought the change
    version: str = ""
    previous: str = ""
    new_calls: tuple[str, ...] = ()  # what a cell that fails calls, and the good one before it does not


def remembered(before: Sequence[CellVerdict] | None, cells: Sequence[CellVerdict]) -> list[CellVerdict]:
    """What the next night is compared with. A cell that did not run tonight keeps its last verdict."""
    latest = {_place(cell): cell for cell in (*(before or ()), *cells) if cell.verdict}
    names = [field.name for field in fields(CellVerdict)]
    return [CellVerdict(**{name: getattr(cell, name) for name in names}) for cell in latest.values()]


def changes_between(before: Sequence[CellVerdict], cells: Sequence[CellResult]) -> list[Change]:
    """The changes, grouped by kind and by the release that brought them, the most pressing first."""
    groups: dict[_Cause, list[CellResult]] = defaultdict(list)
    for cause, cell in _changed(before, [cell for cell in cells if cell.verdict]):
        groups[cause].append(cell)
    # A release that broke or fixed something is not also listed as merely new.
    eventful = {(cause.component, cause.version) for cause in groups if cause.kind != "new"}
    causes = [
        cause for cause in groups if cause.kind != "new" or (cause.component, cause.version) not in eventful
    ]
    return most_pressing_first([_change(cause, groups[cause]) for cause in causes])


def most_pressing_first(changes: Sequence[Change]) -> list[Change]:
    return sorted(changes, key=lambda change: _MOST_PRESSING_FIRST.index(change.kind))


def _changed(
    before: Sequence[CellVerdict], cells: Sequence[CellResult]
) -> Iterator[tuple[_Cause, CellResult]]:
    earlier = {_place(cell): cell for cell in before}
    known = {pair for place in earlier for pair in place}
    # For each component and each choice of the others, the cells by that component's release.
    lines: dict[tuple[str, _Place], dict[str, CellVerdict]] = defaultdict(dict)
    for place, each in {**earlier, **{_place(cell): cell for cell in cells}}.items():
        for name, label in place:
            lines[name, place - {(name, label)}][label] = each
    for cell in cells:
        place = _place(cell)
        old = earlier.get(place)
        if old and old.id == cell.id:
            # With the same binaries, another verdict can only mean that runs differ.
            if old.verdict != cell.verdict or (cell.is_flaky and not old.is_flaky):
                yield _Cause("flaky"), cell
        # A new build of the same releases, or several new ones at once: no one release is named.
        elif (old or (before and len(cells) == 1 and len(place - known) > 1)) and (
            cause := _cause([old or before[-1]], cell)
        ):
            yield cause, cell
        for name, label in sorted(place - known):
            line = lines[name, place - {(name, label)}]
            older = sorted((each for each in line if revision(each) < revision(label)), key=revision)
            cause = _cause([line[each] for each in older], cell)
            previous = (
                next((each for each in reversed(older) if not line[each].unserved), "") if cause else ""
            )
            yield (cause or _Cause("new"))._replace(component=name, version=label, previous=previous), cell


def _cause(older: Sequence[CellVerdict], cell: CellVerdict) -> _Cause | None:
    """What a cell changes. What the emulator cannot serve, or may answer wrongly, is never a break."""
    if cell.unserved:
        return _Cause("inconclusive") if older and not older[-1].unserved else None
    served = [each for each in older if not each.unserved]
    kind = _turn(served, cell)
    if kind == "broken":
        last_good = next(each for each in reversed(served) if each.verdict == "good")
        if new_calls := cell.calls_beyond(last_good):
            return _Cause("inconclusive", new_calls=tuple(new_calls))
    return _Cause(kind) if kind else None


def _turn(older: Sequence[CellVerdict], cell: CellVerdict) -> ChangeKind | None:
    """Whether a cell breaks or fixes what came before it. A failure in other words does neither."""
    if not older:
        return None
    if cell.verdict == "good":
        return "fixed" if older[-1].verdict != "good" else None
    last_judged = next((each.verdict for each in reversed(older) if each.verdict != "other"), None)
    return "broken" if older[-1].verdict == "good" or (cell.verdict, last_judged) == ("bad", "good") else None


def _change(cause: _Cause, cells: Sequence[CellResult]) -> Change:
    text = _words(cause, cells)
    if cells[0].calls is not UNSET and "emulator" not in text:
        text += ", on an emulated AWS"
    return Change(
        kind=cause.kind,
        component=cause.component or None,
        version=cause.version or None,
        text=f"{text} ({counted(len(cells), 'cell')})." if len(cells) > 1 else f"{text}.",
        headline=None if cause.kind == "new" else cells[0].headline,
        cells=[cell.id for cell in cells],
    )


def _words(cause: _Cause, cells: Sequence[CellResult]) -> str:
    if cause.kind == "new":
        verdicts = {"not served by the emulator" if cell.unserved else str(cell.verdict) for cell in cells}
        return f"{name_of(cause.component)}: new release {cause.version}, {' or '.join(sorted(verdicts))}"
    if cause.kind == "inconclusive":
        subject = f"{name_of(cause.component)} {cause.version}" if cause.component else versions_of(cells[0])
        if cause.new_calls:
            calls = some_operations(cause.new_calls)
            return (
                f"{subject} fails, but the emulator may be the cause, since it is the first to call {calls}"
            )
        return f"{subject} cannot be judged on the emulator"
    if cause.component:
        where = edge_between(
            cause.previous, cause.version, are_neighbours=adjacent(cause.previous, cause.version)
        )
        return f"{name_of(cause.component)}: {'broke' if cause.kind == 'broken' else 'fixed'} {where}"
    if cause.kind == "flaky":
        return f"Flaky: {versions_of(cells[0])} no longer gives one result"
    return f"Newly {cause.kind} with {versions_of(cells[0])}"


def _place(cell: CellVerdict) -> _Place:
    return frozenset(cell.versions.items())
