"""The command that is most worth typing after an answer."""

import shlex
from collections.abc import Iterable, Mapping
from typing import Any

from bisect_service.addresses import without_passwords
from bisect_service.domain.components import component
from bisect_service.domain.options import AXES
from bisect_service.domain.results import BisectResult, MatrixResult, PredictResult, Result, RunResult
from bisect_service.domain.revisions import is_local
from bisect_service.domain.upgrades import UpgradeResult
from bisect_service.report.ranges import varied_components
from bisect_service.report.upgrades import safe_moves

Typed = Mapping[str, Any]  # a command's arguments and options, by click's names for them
_REPEATED = {"var_files": "--var-file", "symptoms": "--symptom", "bad": "--bad", "good": "--good"}


def next_command(result: Result, typed: Typed) -> str | None:
    """The command, quoted for a shell. None if the next step is no command, or cannot be shown as one."""
    roots = typed.get("roots", ())  # of several, a result does not say which is its own
    repro = roots[0] if len(roots) == 1 else typed.get("repro")
    if not repro or any(typed.get(f"{axis}_binary") for axis in AXES):
        return None
    if typed.get("variables"):  # a value may be a secret, and the command would be another without it
        return None
    if not (suggested := _suggestion(result, typed)):
        return None
    name, *options = suggested
    for key, option in _REPEATED.items():
        options += _each(option, typed.get(key, ()))
    if typed.get("steps"):
        options += ["--steps", typed["steps"]]
    if typed.get("plain") and name != "reduce":
        options.append("--plain")
    if server := typed.get("server"):
        options += ["--server", without_passwords(server)]
    folder = f"./{repro}" if repro.startswith("-") else repro
    command = shlex.join(["tfbisect", *name.split(), folder, *options])
    # Quotes keep a control character from the shell, but not from the terminal.
    return command if command.isprintable() else None


def _suggestion(result: Result, typed: Typed) -> list[str]:
    """A command's name and its options, or nothing."""
    match result:
        case BisectResult():
            return _after_bisect(result, typed)
        case MatrixResult():
            return _after_matrix(result, typed)
        case UpgradeResult():
            return _after_upgrade(result, typed)
        case RunResult() if result.verdict == "bad" and not any(typed.get(axis) for axis in AXES):
            return ["bisect"]
        case PredictResult() if result.reported.outcome != "pass":
            return ["bisect"]
    return []


def _after_bisect(result: BisectResult, typed: Typed) -> list[str]:
    """Try the recommended release, or else look further, or else make the repro fit for a bug report."""
    providers = result.reported.providers
    if result.conclusion == "changed":
        return []
    if result.pin and not is_local(result.pin.version):
        return ["run", *_selecting(result.pin.component, result.pin.version, providers)]
    if result.conclusion == "not-reproduced":
        return ["matrix", "--provider" if len(providers) == 1 else "--terraform", "all"]
    if result.conclusion != "never-worked":
        return []
    if result.unsearched and (typed.get("axis") or typed.get("target")):
        return ["bisect"]
    return ["reduce", "-o", "reduced"]


def _after_matrix(result: MatrixResult, typed: Typed) -> list[str]:
    """See the output of the first cell that has the bug, or else of the first that fails in another way."""
    failing = [cell for verdict in ("bad", "other") for cell in result.cells if cell.verdict == verdict]
    if not failing:
        return []
    cell, varied, options = failing[0], varied_components(result), []
    for axis in filter(typed.get, AXES):
        names = [name for name in cell.versions if component(name).axis == axis]
        if len(names) > 1:
            names = [name for name in names if name in varied]
        if len(names) != 1:  # one release was selected, and the cells do not say of which provider
            return []
        options += _selecting(names[0], cell.versions[names[0]], cell.providers)
    return ["run", *options]


def _after_upgrade(result: UpgradeResult, typed: Typed) -> list[str]:
    """Check the part of the upgrade that should be safe, or else hear of what later releases do."""
    old = typed.get("old", ())
    is_from_ref = any("=" not in each for each in old)
    if result.verdict != "safe" and not result.is_cleared_by_one_apply and (safe := safe_moves(result)):
        if is_from_ref:  # a ref goes with no --to
            old = [f"{name}={move.old}" for name, move in result.moves.items()]
        return ["upgrade", *_each("--from", old), *_each("--to", map("=".join, safe.items()))]
    return [] if is_from_ref else ["nightly add", "--upgrade", *_each("--from", old)]


def _each(option: str, values: Iterable[str]) -> list[str]:
    """An option, repeated for each value."""
    return [word for value in values for word in (option, value)]


def _selecting(name: str, release: str, providers: Mapping[str, str]) -> list[str]:
    """The options that select one release of a component, in a repro with these providers."""
    options = [f"--{component(name).axis}", release]
    if name in providers and len(providers) > 1:
        options += ["--target", name]
    return options
