"""Works out a repro's history along each component, from all of its judged cells."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace

from msgspec import UNSET

from bisect_service.domain.cells import CellResult, Verdict, diff_of_bug
from bisect_service.domain.components import KUBERNETES, component
from bisect_service.domain.history import History, Listing, Mark
from bisect_service.domain.revisions import revision
from bisect_service.outcome.text import flatten
from bisect_service.search.inference import inferred_from

_Line = Mapping[str, CellResult]  # the cells that differ from the reported one in one component, by release


def histories_of(
    cells: Sequence[CellResult],
    *,
    reported: CellResult,
    known: Mapping[str, Sequence[str]],
    predicted_verdicts: Mapping[str, Mapping[str, Verdict]],
    has_symptom: bool,
    phrases: Sequence[str],
) -> list[Listing]:
    """One history for each component worth showing. `known` has their releases, the one under test first."""
    home = reported.versions
    placed = [(cell.versions, cell) for cell in cells]
    lines = {
        name: {at[name]: cell for at, cell in placed if name in at and at | {name: home[name]} == home}
        for name in known
    }
    inconclusive = _inconclusive(cells, lines)
    judged = {
        name: [cell for cell in line.values() if cell.id not in inconclusive] for name, line in lines.items()
    }
    at_fault = [name for name, line in judged.items() if {"good", "bad"} <= {each.verdict for each in line}]
    shown = _in_order(lines, at_fault)
    if not at_fault and any(_is_a_bug(cell, has_symptom) for cell in judged[shown[0]]):
        at_fault = shown[:1]
    headlines = Counter(cell.headline for cell in cells if cell.verdict == "bad" and cell.headline)
    words = "\n".join(dict.fromkeys(flatten(each).lower() for each in (*phrases, *headlines) if each)) or " "
    diff = diff_of_bug(cells)
    listings = []
    for rank, name in enumerate(shown):
        history = History(
            component=name,
            rank=rank,
            reported=home,
            headline=headlines.most_common(1)[0][0] if headlines else None,
            marks=_marks(lines[name], known[name], predicted_verdicts.get(name, {}), inconclusive),
            is_harmless=bool(diff and diff.is_harmless),
            is_emulated=any(cell.calls is not UNSET for cell in cells),
        )
        if component(name).is_provider:
            history = _with_other_terraforms(history, [cell for cell in cells if cell.id not in inconclusive])
        listings.append(Listing(history, is_bug=name in at_fault, words="" if rank else words))
    return listings


def _inconclusive(cells: Sequence[CellResult], lines: Mapping[str, _Line]) -> set[str]:
    """The ids of the cells whose failure is the emulator's, or may be."""
    in_doubt = {(name, label) for name, line in lines.items() for label in _after_new_calls(line)}
    return {
        cell.id
        for cell in cells
        if cell.unserved or (cell.verdict != "good" and not in_doubt.isdisjoint(cell.versions.items()))
    }


def _after_new_calls(line: _Line) -> Iterable[str]:
    """The releases that fail as one did that called an operation which the good one before it did not."""
    good: CellResult | None = None
    first_to_fail: dict[object, CellResult] = {}
    for label in sorted(line, key=revision):
        cell = line[label]
        if cell.verdict == "good":
            good, first_to_fail = cell, {}
        elif good and first_to_fail.setdefault(_failure_of(cell), cell).calls_beyond(good):
            yield label


def _is_a_bug(cell: CellResult, has_symptom: bool) -> bool:
    """For a failure that no release is known to avoid. An error with no symptom is likely a mistake."""
    return cell.verdict == "bad" and (has_symptom or cell.outcome != "error")


def _in_order(lines: Mapping[str, _Line], at_fault: Sequence[str]) -> list[str]:
    """The provider at fault leads, or else the one searched furthest. Any that never varied is left out."""
    providers = [name for name in lines if component(name).is_provider]
    providers.sort(key=lambda name: (name not in at_fault, -len(lines[name])))
    varied = [*providers[:1], *(name for name in providers[1:] if len(lines[name]) > 1)]
    return [*varied, *(name for name in lines if name not in providers)]


def _marks(
    line: _Line, known: Sequence[str], predicted: Mapping[str, Verdict], inconclusive: Collection[str]
) -> dict[str, Mark]:
    labels = sorted({*known, *line}, key=revision)
    marks = {label: Mark(predicted[label], "predicted") if label in predicted else Mark() for label in labels}
    failures = {index: _failure_of(line[label]) for index, label in enumerate(labels) if label in line}
    measured = {
        label: Mark(cell.verdict, "measured", cell.id, cell.id in inconclusive)
        for label, cell in line.items()
    }
    for index, like in inferred_from(failures).items():
        marks[labels[index]] = measured[labels[like]]._replace(basis="inferred", cell=None)
    return marks | measured


def _failure_of(cell: CellResult) -> tuple[Verdict | None, str | None] | None:
    """Equal for cells that fail alike, and None for one that passes."""
    if cell.verdict == "good":
        return None
    return cell.verdict, cell.signature if cell.verdict == "other" else None


def _with_other_terraforms(history: History, cells: Sequence[CellResult]) -> History:
    """Adds what the compatibility page and the model's page sum up over all repros."""
    by_terraform: dict[str, dict[str, Verdict]] = defaultdict(dict)
    agreement: dict[str, Counter[str]] = defaultdict(Counter)
    for cell in cells:
        release = cell.providers[history.component]
        if cell.verdict and cell.kubernetes == history.reported.get(KUBERNETES):
            by_terraform[cell.terraform][release] = cell.verdict
        if cell.predicted:
            agreement[release][cell.predicted.agreement] += 1
    counts = {release: dict(each) for release, each in agreement.items()}
    return replace(history, by_terraform=dict(by_terraform), agreement=counts)
