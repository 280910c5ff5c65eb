"""All known bugs of one component against all of its releases, and what an upgrade does about them."""

import csv
import io
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cached_property

from msgspec import UNSET

from bisect_service.domain import versions
from bisect_service.domain.components import name_of
from bisect_service.domain.errors import InputError
from bisect_service.domain.history import (
    Bug,
    BugChange,
    CompatReport,
    KnownBug,
    Mark,
    UpgradeCheck,
)
from bisect_service.domain.revisions import revision
from bisect_service.outcome.text import counted, flatten
from bisect_service.report.emulator import NO_CLEARANCE

_UNTESTED = Mark()


class Compat:
    """The known bugs of one component."""

    def __init__(self, component: str, bugs: Sequence[Bug]) -> None:
        self.component = component
        self.bugs = sorted(bugs, key=lambda bug: (bug.title.casefold(), bug.repro))

    @cached_property
    def releases(self) -> list[str]:
        return sorted(set().union(*(bug.marks for bug in self.bugs)), key=revision)

    @cached_property
    def seen(self) -> dict[str, Counter[str | None]]:
        """By release, how many bugs have each verdict. None counts those with no run to go by."""
        return {
            release: Counter(bug.marks.get(release, _UNTESTED).seen for bug in self.bugs)
            for release in self.releases
        }

    @property
    def summary(self) -> str:
        """How the newest release stands, and which release is free of the most bugs if another is."""
        newest, total = self.releases[-1], len(self.bugs)
        counts = self.seen[newest]
        shown = _share(counts["bad"], total)
        sentences = [f"The newest release of {name_of(self.component)}, {newest}, shows {shown}."]
        if counts["other"]:
            sentences.append(f"It fails in another way on {counted(counts['other'], 'repro')}.")
        if counts[None]:
            sentences.append(f"It has not been tested for {counted(counts[None], 'bug')}.")
        best = max(reversed(self.releases), key=lambda release: self.seen[release]["good"])
        if best != newest:
            sentences.append(f"Release {best} is free of {_share(self.seen[best]['good'], total)}.")
        return " ".join(sentences) + self._on_emulator

    @property
    def _on_emulator(self) -> str:
        """A last sentence, where a verdict rests on the emulator."""
        return f" {NO_CLEARANCE}" if any(bug.is_emulated for bug in self.bugs) else ""

    def upgrade(self, start: str, end: str) -> UpgradeCheck:
        """What going from one release to another does about each bug. Both are as a person wrote them."""
        old, new = self._release(start), self._release(end)
        effects: dict[str | None, list[BugChange]] = defaultdict(list)
        for bug in self.bugs:
            before, after = bug.marks.get(old, _UNTESTED), bug.marks.get(new, _UNTESTED)
            change = BugChange(
                repro=bug.repro,
                title=bug.title,
                headline=bug.headline,
                before=before.standing,
                after=after.standing,
            )
            effects[_effect(before, after)].append(change)
        gained, lost, kept, unknown = (effects[each] for each in ("gained", "lost", "kept", "unknown"))
        summary = self._advice(old, new, gained=len(gained), lost=len(lost), unknown=len(unknown))
        return UpgradeCheck(
            old=old, new=new, gained=gained, lost=lost, kept=kept, unknown=unknown, summary=summary
        )

    def report(self) -> CompatReport:
        """Every bug on every release."""
        bugs = [
            KnownBug(
                repro=bug.repro,
                title=bug.title,
                headline=bug.headline,
                reported=bug.reported,
                releases={release: mark.standing for release, mark in bug.marks.items()},
                emulated=bug.is_emulated or UNSET,
            )
            for bug in self.bugs
        ]
        return CompatReport(component=self.component, summary=self.summary, releases=self.releases, bugs=bugs)

    def as_csv(self) -> str:
        """One row for each bug and release. A spreadsheet would read 2.10.0 as a date, hence the v."""
        text = io.StringIO()
        rows = csv.writer(text)
        rows.writerow(["repro", "title", "release", "verdict", "basis"])
        for bug in self.bugs:
            title = flatten(bug.title)
            title = f"'{title}" if title.startswith(("=", "+", "-", "@")) else title
            for release in self.releases:
                mark = bug.marks.get(release, _UNTESTED)
                verdict = "inconclusive" if mark.is_inconclusive else mark.verdict
                rows.writerow([bug.repro, title, f"v{release}", verdict, mark.basis])
        return text.getvalue()

    def _release(self, text: str) -> str:
        (release, *more) = versions.select(text, self.releases, name_of(self.component))
        if more:
            raise InputError(f"{text!r} is more than one release")
        return release

    def _advice(self, old: str, new: str, *, gained: int, lost: int, unknown: int) -> str:
        verdict = "Not sure" if unknown else "No known reason not to"
        if gained:
            verdict = "Take care"
        gains = counted(gained, "known bug") if gained else "no known bug"
        text = f"{verdict}: going from {old} to {new} gains {gains} and loses {lost or 'none'}."
        if unknown:
            text += f" It cannot be judged for {counted(unknown, 'bug')} that did not run on both releases."
        if gained and (safe := self._newest_safe(old, new)):
            text += f" The newest release on the way that gains none is {safe}."
        return text + self._on_emulator

    def _newest_safe(self, old: str, new: str) -> str | None:
        """The newest release between the two that is known to gain no bug."""
        for release in reversed(self.releases[self.releases.index(old) + 1 : self.releases.index(new)]):
            effects = {
                _effect(bug.marks.get(old, _UNTESTED), bug.marks.get(release, _UNTESTED)) for bug in self.bugs
            }
            if self.seen[release]["good"] and effects.isdisjoint({"gained", "unknown"}):
                return release
        return None


def _share(count: int, total: int) -> str:
    """So many of the known bugs, as the object of a sentence."""
    if count == 0:
        return "no known bug"
    if count < total:
        return f"{count} of the {total} known bugs"
    return {1: "the one known bug", 2: "both known bugs"}.get(total, f"all {total} known bugs")


def _effect(before: Mark, after: Mark) -> str | None:
    """What an upgrade does about a bug. None if it always passes. A failure in other words is no fix."""
    was, now = before.seen, after.seen
    if now == "good":
        return "lost" if was == "bad" else None
    if was is None or now is None:
        return "unknown"
    return "gained" if was == "good" else "kept"
