"""Cells in a few words, and runs of neighbouring releases that behave alike."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from bisect_service.domain.cells import CellResult, CellVerdict, Verdict
from bisect_service.domain.components import TERRAFORM, name_of
from bisect_service.domain.results import AxisResult, Basis, MatrixResult
from bisect_service.domain.revisions import revision

_REASONS = {
    "unsupported": "not supported",
    "setup": "a set-up step fails",
    "fails-differently": "fails differently",
}

_Release = tuple[str, CellResult | None, Basis]  # its label, its cell if it has one, and its basis


@dataclass
class Range:
    """Neighbouring releases with one verdict."""

    verdict: Verdict | None  # None: a fault of ours
    first: str
    last: str
    cells: list[CellResult] = field(default_factory=list)  # those that were run
    inferred: int = 0
    skipped: int = 0  # releases within it that neither ran nor were inferred

    @property
    def span(self) -> str:
        return span_of(self.first, self.last)

    @property
    def evidence(self) -> str:
        """What the verdict rests on, such as "3 measured, 2 inferred"."""
        runs = sum(cell.runs for cell in self.cells)
        failures = sum(cell.failures for cell in self.cells)
        counts = {
            "measured": len(self.cells) if runs else 0,
            "inferred": self.inferred,
            "not run": self.skipped,
        }
        parts = [f"{count} {what}" for what, count in counts.items() if count]
        if 0 < failures < runs:
            parts.append(f"failed {failures} of {runs} runs")
        return ", ".join(parts)

    @property
    def duration(self) -> str:
        """How long a run took, such as "0.4 s" or "0.4 to 9.0 s". Empty if no time was stored."""
        times = [cell.seconds for cell in self.cells if cell.seconds]
        return f"{span_of(f'{min(times):.1f}', f'{max(times):.1f}')} s" if times else ""

    @property
    def what(self) -> str:
        return describe(self.cells[0])


def span_of(first: str, last: str) -> str:
    return first if first == last else f"{first} to {last}"


def edge_between(before: str, after: str, *, are_neighbours: bool) -> str:
    """Where a change lies. It is "in" a release only if no other can lie between the two."""
    return f"in {after}" if are_neighbours else f"after {before}, by {after}"


def describe(cell: CellResult) -> str:
    """What happened in a cell, in one line. It is empty for a plain pass."""
    if cell.verdict is None:
        return f"not run: {cell.fault}"
    if cell.reason and cell.reason != "emulator":  # that headline names its own cause
        return f"{_REASONS[cell.reason]}: {cell.headline}"
    if cell.verdict == "good":
        return "" if cell.outcome == "pass" else f"accepted: {cell.headline}"
    return cell.headline or ""


def versions_of(cell: CellVerdict, without: str | None = None, only: Collection[str] = ()) -> str:
    """A cell's releases in words, such as "Terraform 1.9.8, hashicorp/random 3.5.1".

    `without` names a component to leave out, and `only` those to keep.
    """
    kept = cell.versions.keys() & only or cell.versions.keys()
    shown = {name: label for name, label in cell.versions.items() if name in kept and name != without}
    return ", ".join(f"{name_of(name)} {revision(label).version}" for name, label in shown.items())


def varied_components(result: MatrixResult) -> set[str]:
    """The component that a matrix runs along, and any other whose release differs among its cells so far."""
    releases = [set(cell.versions.items()) for cell in result.cells]
    differing = {name for each in releases for name, _ in each ^ releases[0]}
    return differing | {_along(result, cell) for cell in result.cells}


def ranges_of_axis(axis: AxisResult, cells: Sequence[CellResult]) -> list[Range]:
    """An axis as stretches of neighbouring releases that behave alike."""
    by_id: dict[str | None, CellResult] = {cell.id: cell for cell in cells}
    return _merged([(release.version, by_id.get(release.cell), release.basis) for release in axis.releases])


def ranges_of_matrix(result: MatrixResult) -> dict[str, list[Range]]:
    """One row of ranges for each choice of the other releases, by the row's title."""
    rows: dict[str, list[_Release]] = {}
    for cell in result.cells:
        along = _along(result, cell)
        rest = versions_of(cell, without=along)
        title = f"{name_of(along)} with {rest}" if rest else name_of(along)
        rows.setdefault(title, []).append((cell.versions[along], cell, "measured"))
    return {title: _merged(row) for title, row in rows.items()}


def _along(result: MatrixResult, cell: CellResult) -> str:
    """The component of this cell that the matrix runs along. Terraform's axis also holds OpenTofu."""
    return revision(cell.terraform).engine if result.along == TERRAFORM else result.along


def _merged(releases: Sequence[_Release]) -> list[Range]:
    ranges: list[Range] = []
    between: list[Basis] = []  # the bases of the releases since the last one that has a cell
    for label, cell, basis in releases:
        if cell is None:
            between.append(basis)
            continue
        continues = ranges and _behaviour(ranges[-1].cells[0]) == _behaviour(cell)
        # A range of good releases has no holes, since people pick a release from it.
        if continues and not (between and cell.verdict == "good"):
            ranges[-1].inferred += between.count("inferred")
            ranges[-1].skipped += between.count("untested")
        else:
            ranges.append(Range(cell.verdict, label, label))
        ranges[-1].cells.append(cell)
        ranges[-1].last = label
        between = []
    return ranges


def _behaviour(cell: CellResult) -> tuple[Verdict | None, str | None]:
    """Equal for cells that belong in one range."""
    return cell.verdict, cell.signature if cell.verdict == "other" else None
