"""What one night's cells show that the night before did not."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from bisect_service import versions
from bisect_service.outcome.text import counted
from bisect_service.report.ranges import Json, components_of, name_of, versions_of

KINDS = ("broken", "fixed", "flaky", "new")
_KEPT = ("id", "terraform", "providers", "kubernetes", "verdict", "runs", "failures")
_Place = frozenset[tuple[str, str]]


def remembered(before: Sequence[Json] | None, cells: Sequence[Json]) -> list[dict[str, Any]]:
    """What the next night is compared with. A cell that did not run tonight keeps its last verdict."""
    judged = (cell for cell in (*(before or ()), *cells) if cell["verdict"])
    return [{name: cell[name] for name in _KEPT} for cell in {_place(cell): cell for cell in judged}.values()]


def changes_between(before: Sequence[Json], cells: Sequence[Json]) -> list[dict[str, Any]]:
    """Grouped by kind and by the release that brought them, the most pressing first."""
    groups: dict[tuple[str, str, str], list[Json]] = defaultdict(list)
    for key, cell in _changed(before, [cell for cell in cells if cell["verdict"]]):
        groups[key].append(cell)
    eventful = {key[1:] for key in groups if key[0] != "new"}
    keys = sorted(
        (key for key in groups if key[0] != "new" or key[1:] not in eventful),
        key=lambda key: KINDS.index(key[0]),
    )
    return [_change(*key, groups[key]) for key in keys]


def _changed(before: Sequence[Json], cells: Sequence[Json]) -> Iterator[tuple[tuple[str, str, str], Json]]:
    earlier = {_place(cell): cell for cell in before}
    known = {pair for place in earlier for pair in place}
    lines: dict[tuple[str, _Place], list[Json]] = defaultdict(list)
    for place, cell in (earlier | {_place(cell): cell for cell in cells}).items():
        for pair in place:
            lines[pair[0], place - {pair}].append(cell)
    for cell in cells:
        place = _place(cell)
        if old := earlier.get(place):
            # With the same binaries, another verdict can only mean that runs differ.
            same = old["id"] == cell["id"]
            unsteady = old["verdict"] != cell["verdict"] or _is_flaky(cell) > _is_flaky(old)
            if kind := ("flaky" if unsteady else None) if same else _turn([old], cell):
                yield (kind, "", ""), cell
        for component, version in sorted(place - known):
            line = sorted(
                lines[component, place - {(component, version)}],
                key=lambda each: versions.sort_key(components_of(each)[component]),
            )
            older = line[: line.index(cell)] if len(line) > 1 else before[-1:]
            yield (_turn(older, cell) or "new", component, version), cell


def _turn(older: Sequence[Json], cell: Json) -> str | None:
    """A failure that only changes its words is neither."""
    if cell["verdict"] != "good":
        was = older[-1]["verdict"] if older else None
        last = next((each["verdict"] for each in reversed(older) if each["verdict"] != "other"), None)
        return "broken" if was == "good" or (cell["verdict"], last) == ("bad", "good") else None
    if older and older[-1]["verdict"] != "good":
        return "fixed"
    return None


def _change(kind: str, component: str, version: str, cells: list[Json]) -> dict[str, Any]:
    first = cells[0]
    name = name_of(component)
    if kind == "new":
        text = f"{name}: new release {version}, {' or '.join(sorted({cell['verdict'] for cell in cells}))}"
    elif component:
        text = f"{name}: {'broke' if kind == 'broken' else 'fixed'} in {version}"
    elif kind == "flaky":
        text = f"Flaky: {versions_of(first)} no longer gives one result"
    else:
        text = f"{kind.capitalize()} by a new build of {versions_of(first)}"
    return {
        "kind": kind,
        "component": component or None,
        "version": version or None,
        "text": f"{text} ({counted(len(cells), 'cell')})." if len(cells) > 1 else f"{text}.",
        "headline": None if kind == "new" else first["headline"],
        "cells": [cell["id"] for cell in cells],
    }


def _place(cell: Json) -> _Place:
    return frozenset(components_of(cell).items())


def _is_flaky(cell: Json) -> bool:
    return bool(0 < cell["failures"] < cell["runs"])
