"""A local build against a folder of repros."""

import json
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import click
from msgspec import UNSET, UnsetType

from bisect_service.domain.cells import CellResult
from bisect_service.domain.documents import to_json
from bisect_service.domain.errors import Fault, InputError
from bisect_service.domain.results import (
    MatrixResult,
)
from bisect_service.outcome.text import flatten
from bisect_service.report.ranges import describe
from bisect_service.repro.files.paths import CONFIG_SUFFIXES

_COLOURS = {"fixed": "green", "broken": "red", "inconclusive": "yellow", "not run": "red"}


@dataclass(frozen=True)
class _Verified:
    """What a build does to one repro."""

    repro: str
    effect: str
    detail: str
    cells: list[CellResult] | UnsetType = UNSET


def verify_folder(folder: Path, matrix_of: Callable[[Path], MatrixResult], as_json: bool) -> Counter[str]:
    """Prints what the build does to each repro, and counts the effects.

    `matrix_of` gives two cells: the newest release's, then the build's.
    """
    repros = [folder] if _is_repro(folder) else sorted(filter(_is_repro, folder.iterdir()))
    if not repros:
        raise InputError(f"{folder} holds no repro")
    rows = []
    for repro in repros:
        rows.append(row := _effect_on(repro, matrix_of))
        if not as_json:
            effect = click.style(f"{row.effect:18}", fg=_COLOURS.get(row.effect))
            click.echo(f"{effect} {flatten(row.repro)}  {flatten(row.detail)}".rstrip())
    effects = Counter(row.effect for row in rows)
    if effects.keys() == {"skipped"}:
        raise InputError(f"no repro could be tried: {rows[0].detail}")
    summary = ", ".join(f"{count} {effect}" for effect, count in effects.most_common())
    click.echo(
        json.dumps({"repros": to_json(rows), "summary": summary}, indent=2) if as_json else f"\n{summary}."
    )
    return effects


def _effect_on(repro: Path, matrix_of: Callable[[Path], MatrixResult]) -> _Verified:
    name = repro.resolve().name
    try:
        released, built = cells = matrix_of(repro).cells
    except InputError as error:  # as when the repro does not use this provider
        return _Verified(name, "skipped", str(error))
    except Fault as fault:
        return _Verified(name, "not run", str(fault))
    if released.verdict is None or built.verdict is None:
        return _Verified(name, "not run", released.fault or built.fault or "")
    if released.unserved:
        return _Verified(name, "skipped", describe(released), cells)
    return _Verified(name, _effect(released, built), describe(built), cells)


def _effect(released: CellResult, built: CellResult) -> str:
    """What the build changes. It also breaks a repro whose failure it makes worse."""
    if built.unserved or (released.verdict == "good" != built.verdict and built.calls_beyond(released)):
        return "inconclusive"
    if built.verdict == "good":
        return "still good" if released.verdict == "good" else "fixed"
    brings_the_bug = built.verdict == "bad" and released.verdict != "bad"
    is_worse = built.outcome in ("crash", "timeout") and released.outcome not in ("crash", "timeout")
    if released.verdict == "good" or brings_the_bug or is_worse:
        return "broken"
    return "still fails" if released.signature == built.signature else "fails differently"


def _is_repro(folder: Path) -> bool:
    return folder.is_dir() and any(path.name.endswith(CONFIG_SUFFIXES) for path in folder.iterdir())
