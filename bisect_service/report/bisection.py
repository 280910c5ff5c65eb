"""A bisect's answer in words. Each claim, and the advice, reaches only as far as the runs do."""

import math
from collections.abc import Sequence

from bisect_service.domain import versions
from bisect_service.domain.cells import CellResult, Harm
from bisect_service.domain.components import name_of
from bisect_service.domain.results import (
    AxisRelease,
    AxisResult,
    BisectResult,
)
from bisect_service.domain.revisions import is_local, revision
from bisect_service.outcome.emulator import some_operations
from bisect_service.outcome.text import counted
from bisect_service.report.advice import NO_NEED_TO_PIN
from bisect_service.report.emulator import edge_remarks
from bisect_service.report.ranges import describe, edge_between

_HARMS: dict[Harm, str] = {
    "destroys": "destroys a resource",
    "creates": "creates a resource",
    "overwrites": "can overwrite a value",
}


def bisect_summary(result: BisectResult) -> str:
    """The finding and what to do about it, for a bisect whose reported cell has the bug."""
    fixed = [name for name, axis in result.axes.items() if axis.fixed_in]
    advice = _pin_advice(result)
    if result.conclusion == "regression":
        finding = _regression(result)
    elif result.conclusion == "inconclusive":
        finding = _blocked(result)
    elif fixed:
        finding = _fixed_at_last(result.axes[result.pin.axis if result.pin else fixed[0]], result)
    else:
        finding, advice = _crash_became_error(result) or [_never_worked(result), _advice_without_pin(result)]
    return " ".join(filter(None, (finding, *_with_diff(advice, result))))


def provisional_lines(progress: BisectResult) -> list[str]:
    """The edges that a running bisect has confirmed, while it runs the releases between them."""
    axes = [progress.axes[name] for name in progress.provisional or ()]
    return [
        f"Provisional: {_in_doubt(axis, progress)}"
        if axis.new_calls
        else f"Provisional: {name_of(axis.component)} {_edges(axis, progress)}."
        for axis in axes
    ]


def bisect_remarks(result: BisectResult) -> list[str]:
    """What the summary leaves out: the edges' blemishes, the other engine, and flakiness."""
    lines = [line for axis in result.axes.values() for line in _axis_remarks(axis)]
    if compared := result.opentofu or result.terraform:
        engine = revision(compared.terraform)
        states = {"good": "is not affected", "bad": "is affected too"}
        state = states.get(compared.verdict or "") or f"could not be judged ({describe(compared)})"
        lines.append(f"{name_of(engine.engine)} {engine.version} {state}.")
    bad = [cell for cell in result.cells if cell.verdict == "bad"]
    failures, runs = sum(cell.failures for cell in bad), sum(cell.runs for cell in bad)
    if failures < runs:
        confidence = math.floor(1000 * math.prod(axis.confidence for axis in result.axes.values())) / 10
        lines.append(
            f"Flaky: bad releases failed {failures} of {runs} runs. Confidence in the edges: {confidence}%."
        )
    if len({cell.diff.lasting for cell in bad if cell.diff}) > 1:
        lines.append("One apply clears the diff on some of the bad releases, and not on others.")
    if not result.has_symptom:
        lines.append("No symptom is stated, so the reported cell's own failure was taken as the bug.")
    return lines


def _axis_remarks(axis: AxisResult) -> list[str]:
    name, lines = name_of(axis.component), []
    if axis.untested:
        lines.append(f"Untested at the edges: {name} {', '.join(axis.untested)}.")
    if axis.others_at_edges:
        lines.append(f"At the edges, these fail differently: {name} {', '.join(axis.others_at_edges)}.")
    if (axis.last_good or axis.fixed_in) and not axis.proven:
        lines.append(f"A fix that did not last could hide among the releases of {name} that did not run.")
    return [*lines, *edge_remarks(axis)]


def _ran(releases: Sequence[AxisRelease]) -> list[AxisRelease]:
    return [release for release in releases if release.basis == "measured"]


def _edge(verb: str, axis: AxisResult, before: str, after: str) -> str:
    is_next = axis.labels.index(after) - axis.labels.index(before) == 1 and not is_local(after)
    are_neighbours = is_next and (axis.complete or versions.adjacent(before, after))
    return f"{verb} {edge_between(before, after, are_neighbours=are_neighbours)}"


def _edges(axis: AxisResult, result: BisectResult) -> str:
    """Where the range begins and ends, and how much of it ran if not all."""
    if axis.last_good:
        start = _edge("broke", axis, axis.last_good, axis.first_bad)
    else:
        start = f"bad as far back as {axis.first_bad}"
    return f"{start}, {_fix(axis, result)}{_coverage(axis)}"


def _fix(axis: AxisResult, result: BisectResult) -> str:
    newest = axis.releases[-1]
    if axis.fixed_in:
        later = {"bad": ", broken again by {}", "other": ", failing in another way by {}"}
        relapse = later.get(newest.verdict or "", "").format(newest.version)
        if any(cell.unserved for cell in result.cells if cell.id == newest.cell):
            relapse = ""
        return _edge("fixed", axis, axis.last_bad, axis.fixed_in) + relapse
    if axis.last_bad == newest.version:
        return f"not fixed as of {newest.version}"
    if first := _first_without_crash(axis, result):
        return f"no longer crashes from {first.versions[axis.component]}"
    if axis.above == "fails-differently":
        return f"not fixed (it fails in other words after {axis.last_bad})"
    if axis.above == "emulator":
        return f"no fix seen (the emulator cannot serve releases after {axis.last_bad})"
    return f"no fix seen (releases after {axis.last_bad} could not be judged)"


def _coverage(axis: AxisResult) -> str:
    """Says how many releases of the range ran, unless all did."""
    if axis.proven:
        return ""
    labels = axis.labels
    end = labels.index(axis.fixed_in) if axis.fixed_in else len(labels)
    span = axis.releases[labels.index(axis.first_bad) : end]
    ran = _ran(span)
    state = "bad in" if all(release.verdict == "bad" for release in ran) else "good in none of"
    return f" ({state} the {len(ran)} of {len(span)} that ran)"


def _first_without_crash(axis: AxisResult, result: BisectResult) -> CellResult | None:
    """Where the bug is a crash, the cell from which every release that ran gives a plain error instead."""
    if result.reported.outcome != "crash" or axis.above != "fails-differently":
        return None
    by_id: dict[str | None, CellResult] = {cell.id: cell for cell in result.cells}
    later = [by_id[release.cell] for release in _ran(axis.releases[axis.labels.index(axis.last_bad) + 1 :])]
    return (
        later[0] if later and all(cell.outcome == "error" and not cell.unserved for cell in later) else None
    )


def _regression(result: BisectResult) -> str:
    axes = [result.axes[name] for name in result.at_fault]
    if len(axes) == 1:
        return f"Regression in {name_of(axes[0].component)}: {_edges(axes[0], result)}."
    parts = " and ".join(f"{name_of(axis.component)} ({_edges(axis, result)})" for axis in axes)
    return f"Regression only with {'both' if len(axes) == 2 else 'all of'} {parts}."


def _fixed_at_last(axis: AxisResult, result: BisectResult) -> str:
    """For a bug with a fix, and no good release before it."""
    name, oldest, fix = name_of(axis.component), axis.first_bad, _fix(axis, result) + _coverage(axis)
    if axis.below == "unsupported":
        return f"{name} is bad as far back as {oldest}, the oldest {_that_accepts(axis)}: {fix}."
    if axis.below == "fails-differently":
        return f"{name} is bad as far back as {oldest}, and fails in another way before that: {fix}."
    return f"Never worked in {name} as far back as {oldest}: {fix}."


def _that_accepts(axis: AxisResult) -> str:
    before = axis.releases[axis.labels.index(axis.first_bad) - 1]
    return "that accepts this repro" if before.basis == "measured" else "that ran and accepts this repro"


def _crash_became_error(result: BisectResult) -> list[str]:
    for axis in result.axes.values():
        if first := _first_without_crash(axis, result):
            name, since, error = (
                name_of(axis.component),
                first.versions[axis.component],
                (first.headline or "").rstrip("."),
            )
            return [
                f"{name} crashes as far back as {axis.first_bad}, and no longer crashes from {since}"
                f"{_coverage(axis)}, which gives an error: {error}.",
                f"Upgrade to {since} and mend what it says.",
            ]
    return []


def _never_worked(result: BisectResult) -> str:
    axis, *others = result.axes.values()
    labels, oldest = axis.labels, axis.first_bad
    finding = f"no release of {name_of(axis.component)} up to {labels[-1]} is good"
    if axis.below == "fails-differently" and any(each.basis == "untested" for each in axis.releases):
        finding += f" among the {len(_ran(axis.releases))} of {len(labels)} that ran"
    else:
        finding += _coverage(axis)
    if others:
        finding += f", nor any tried of {' or '.join(name_of(other.component) for other in others)}"
    history = f"It fails this way from {oldest} " + (
        "on" if axis.last_bad == labels[-1] else f"to {axis.last_bad}"
    )
    if older := _ran(axis.releases[: labels.index(oldest)]):
        how = "with a different error" if axis.below == "fails-differently" else "for lack of support"
        history += f", and {how} up to {older[-1].version}"
    return f"Never worked as far back as {oldest}: {finding}. {history}."


def _blocked(result: BisectResult) -> str:
    """Why a bug that showed is put down to no release."""
    if axis := next((axis for axis in result.axes.values() if axis.new_calls), None):
        return f"Inconclusive: {_in_doubt(axis, result)}"
    if faults := [cell for cell in result.cells if cell.fault]:
        kept = counted(len(faults), "cell")
        return f"Inconclusive: a fault of ours kept {kept} from running: {faults[0].fault}."
    axis = next(iter(result.axes.values()))
    unserved = [cell for cell in result.cells if cell.unserved]
    operations = some_operations(sorted({name for cell in unserved for name in cell.unserved or ()}))
    return (
        f"Inconclusive: {name_of(axis.component)} is {_edges(axis, result)}. "
        f"The emulator cannot serve {operations} in {counted(len(unserved), 'cell')}, which may be good."
    )


def _in_doubt(axis: AxisResult, result: BisectResult) -> str:
    """The edges of an axis whose first bad release makes a new call, without the word "broke"."""
    return (
        f"{name_of(axis.component)} passes on {axis.last_good} and fails on {axis.first_bad}, "
        f"{_fix(axis, result)}{_coverage(axis)}. The emulator may be the cause, "
        f"since {axis.first_bad} is the first to call {some_operations(axis.new_calls)}."
    )


def _with_diff(advice: str, result: BisectResult) -> list[str]:
    """The advice, after what one more apply did to a drift. A harmless diff needs no other advice."""
    if not result.diff or any(axis.new_calls for axis in result.axes.values()):
        return [advice]
    if result.diff.lasting:
        return ["The diff is perpetual: one more apply does not clear it.", advice]
    if result.diff.harm:
        return [f"The diff shows only once, but the apply that clears it {_HARMS[result.diff.harm]}.", advice]
    return [NO_NEED_TO_PIN]


def _advice_without_pin(result: BisectResult) -> str:
    if unsearched := result.unsearched:
        return f"Not searched, and possibly at fault: {', '.join(map(name_of, unsearched))}."
    if result.reported.outcome == "crash":
        return "There is nothing to pin: avoid the crash in the configuration, and report it."
    return "There is nothing to pin: look at the configuration, not at a release."


def _pin_advice(result: BisectResult) -> str:
    if not (pin := result.pin):
        return ""
    verb = "Upgrade" if pin.version == result.axes[pin.axis].fixed_in else "Pin"
    is_named_already = result.at_fault == [pin.axis] or result.conclusion == "never-worked"
    name = "" if is_named_already else f" {name_of(pin.component)}"
    return f"{verb}{name} to {pin.version}."
