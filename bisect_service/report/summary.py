"""The answer in a sentence or two. It claims only what the cells show."""

import math
from collections import Counter

from bisect_service import versions
from bisect_service.outcome.text import counted
from bisect_service.report.predictions import model_remarks, prediction_summary
from bisect_service.report.ranges import Json, describe, name_of, versions_of


def summarise(kind: str, result: Json) -> str:
    if kind == "run":
        return _cell_summary(result)
    if kind == "predict":
        return prediction_summary(result)
    if kind in ("import", "reduce"):
        return _imported(result) if kind == "import" else _reduced(result)
    if kind == "matrix":
        counts = Counter(cell["verdict"] or "not run" for cell in result["cells"])
        tally = ", ".join(
            f"{counts[name]} {name}" for name in ("good", "bad", "other", "not run") if counts[name]
        )
        return f"{counted(len(result['cells']), 'cell')}: {tally}."
    if not result["axes"]:
        return _unanchored(result)
    findings = {"regression": _regression, "never-worked": _never_worked, "inconclusive": _blocked}
    return " ".join(filter(None, [findings[result["conclusion"]](result), _advice(result)]))


def remarks(result: Json) -> list[str]:
    """What else a reader of a bisect's answer should know."""
    lines = []
    if not result["axes"]:
        return _things_to_try(result)
    for axis in result["axes"].values():
        if axis["untested"]:
            lines.append(
                f"Untested at the edges: {name_of(axis['component'])} {', '.join(axis['untested'])}."
            )
    for key in ("opentofu", "terraform"):
        if rival := result.get(key):
            name = f"{name_of(key)} {rival['terraform'].removeprefix('tofu-')}"
            states = {"good": "is not affected", "bad": "is affected too"}
            lines.append(
                f"{name} {states.get(rival['verdict']) or f'could not be judged ({describe(rival)})'}."
            )
    bad = [cell for cell in result["cells"] if cell["verdict"] == "bad"]
    failures, runs = sum(cell["failures"] for cell in bad), sum(cell["runs"] for cell in bad)
    if failures < runs:
        confidence = math.floor(1000 * math.prod(axis["confidence"] for axis in result["axes"].values())) / 10
        lines.append(
            f"Flaky: bad releases failed {failures} of {runs} runs. Confidence in the edges: {confidence}%."
        )
    if not result["has_symptom"]:
        lines.append("No symptom is stated, so the reported cell's own failure was taken as the bug.")
    return lines + model_remarks(result)


def _imported(result: Json) -> str:
    if result["reproduces"]:
        return "Imported, and a real run shows the reported failure."
    state = "a real run does not show the reported failure" if result["reproduces"] is False else "not run"
    lacking = f" {counted(len(result['missing']), 'thing')} to add." if result["missing"] else ""
    return f"Imported, but {state}.{lacking}"


def _reduced(result: Json) -> str:
    lines, good = result["lines"], result["good_neighbour"]
    neighbour = f", and {name_of(good['component'])} {good['version']} still passes" if good else ""
    cut_short = "" if result["minimal"] else " Time ran out, so it may shrink further."
    sizes = f"from {lines['before']} to {counted(lines['after'], 'line')} of configuration"
    return f"Reduced {sizes}. It fails in the same way{neighbour}.{cut_short}"


def _cell_summary(cell: Json) -> str:
    if cell["verdict"] is None:
        return f"Could not run {versions_of(cell)}: {cell['fault']}"
    where = "" if cell["step"] is None else f" at step {cell['step']}"
    tally = f" in {cell['failures']} of {cell['runs']} runs" if cell["failures"] and cell["runs"] > 1 else ""
    what = f" {describe(cell)}" if describe(cell) else ""
    return f"{cell['verdict'].capitalize()}: {cell['outcome']}{where}{tally} with {versions_of(cell)}.{what}"


def _unanchored(result: Json) -> str:
    cell = result["reported"]
    if cell["verdict"] is None:
        return f"Inconclusive: a fault of ours kept the reported cell from running: {cell['fault']}"
    if cell["verdict"] == "good":
        return f"Not reproduced: {versions_of(cell)} ran good in {cell['runs']} of {cell['runs']} runs."
    failure = f"fails at step {cell['step']}, but not as reported"
    return f"Inconclusive: {versions_of(cell)} {failure}. {cell['headline']}"


def _things_to_try(result: Json) -> list[str]:
    cell = result["reported"]
    if cell["verdict"] == "good":
        return [
            "Check that `steps` goes as far as the report did (the default is one plan), "
            "and that `reported` names its versions.",
            "`tfbisect matrix --terraform all` or `--provider all` looks for the failure in other releases.",
        ]
    if cell["verdict"] == "other":
        return [
            "If the output shows the bug, copy a phrase of it into `symptom`, or leave `symptom` out.",
            "If it shows a mistake in the repro, mend that.",
            "If the error is the right behaviour, put it in `accept`.",
        ]
    return ["`tfbisect doctor` checks this machine."]


def _edge(verb: str, axis: Json, before: str, after: str) -> str:
    labels = [release["version"] for release in axis["releases"]]
    is_next = (
        axis["complete"] and labels.index(after) - labels.index(before) == 1 and not versions.is_local(after)
    )
    return (
        f"{verb} in {after}"
        if is_next or versions.adjacent(before, after)
        else f"{verb} after {before}, by {after}"
    )


def _broke(axis: Json) -> str:
    return _edge("broke", axis, axis["last_good"], axis["first_bad"])


def _fix(axis: Json) -> str:
    newest = axis["releases"][-1]
    if axis["fixed_in"]:
        later = {"bad": ", broken again by {}", "other": ", failing in another way by {}"}.get(
            newest["verdict"], ""
        )
        return _edge("fixed", axis, axis["last_bad"], axis["fixed_in"]) + later.format(newest["version"])
    if axis["last_bad"] == newest["version"]:
        return f"not fixed as of {newest['version']}"
    if axis["above"] == "fails-differently":
        return f"not fixed (it fails in other words after {axis['last_bad']})"
    return f"no fix seen (releases after {axis['last_bad']} could not be judged)"


def _regression(result: Json) -> str:
    axes = [result["axes"][name] for name in result["at_fault"]]
    if len(axes) == 1:
        return f"Regression in {name_of(axes[0]['component'])}: {_broke(axes[0])}, {_fix(axes[0])}."
    parts = " and ".join(f"{name_of(axis['component'])} ({_broke(axis)}, {_fix(axis)})" for axis in axes)
    return f"Regression only with {'both' if len(axes) == 2 else 'all of'} {parts}."


def _never_worked(result: Json) -> str:
    if pin := result["pin"]:
        axis = result["axes"][pin["axis"]]
        oldest = axis["releases"][0]["version"]
        return f"Never worked in {name_of(axis['component'])} as far back as {oldest}: {_fix(axis)}."
    axis, *others = result["axes"].values()
    labels = [release["version"] for release in axis["releases"]]
    history = f"It fails this way from {axis['first_bad']} " + (
        "on" if axis["last_bad"] == labels[-1] else f"to {axis['last_bad']}"
    )
    if axis["below"] != "end":
        before = labels[labels.index(axis["first_bad"]) - 1]
        how = "with a different error" if axis["below"] == "fails-differently" else "for lack of support"
        history += f", and {how} up to {before}"
    tried = " or ".join(name_of(other["component"]) for other in others)
    also = f", nor any tried of {tried}" if tried else ""
    searched = f"{name_of(axis['component'])} from {labels[0]} to {labels[-1]}"
    return f"Never worked: no release of {searched} is good{also}. {history}."


def _blocked(result: Json) -> str:
    faults = [cell for cell in result["cells"] if cell["fault"]]
    kept = counted(len(faults), "cell")
    return f"Inconclusive: a fault of ours kept {kept} from running: {faults[0]['fault']}."


def _advice(result: Json) -> str:
    if not (pin := result["pin"]):
        if result["conclusion"] != "never-worked":
            return ""
        if result["reported"]["outcome"] == "crash":
            return "There is nothing to pin: avoid the crash in the configuration, and report it."
        return "There is nothing to pin: look at the configuration, not at a release."
    axis = result["axes"][pin["axis"]]
    named_already = result["at_fault"] == [pin["axis"]] or result["conclusion"] == "never-worked"
    name = "" if named_already else f" {name_of(axis['component'])}"
    return f"{'Upgrade' if pin['version'] == axis['fixed_in'] else 'Pin'}{name} to {pin['version']}."
