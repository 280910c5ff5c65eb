"""What to do about a bug: the block to paste for a pin, and where a repro stands after all its jobs."""

from itertools import groupby
from typing import NamedTuple

from bisect_service.domain.cells import Verdict
from bisect_service.domain.components import component, name_of
from bisect_service.domain.history import History
from bisect_service.domain.results import Recommendation
from bisect_service.domain.revisions import revision
from bisect_service.report.emulator import ON_THE_EMULATOR

NO_NEED_TO_PIN = "One apply clears the diff, so there is no need to pin."


class Advice(NamedTuple):
    """Where a repro stands on the newest release that it ran on."""

    sentence: str
    badge: str  # a few words
    verdict: Verdict | None  # None where a newer release has not run, and may fail


def pin_snippet(pin: Recommendation | None) -> str | None:
    """The Terraform block that makes the change, if a configuration can make it."""
    if pin is None or revision(pin.version).kind != "release":
        return None
    pinned, version = component(pin.component), revision(pin.version).version
    if pinned.is_engine:
        return f'terraform {{\n  required_version = "{version}"\n}}'
    if not pinned.is_provider:
        return None
    entry = f'{pinned.short_name} = {{\n      source  = "{pinned.name}"\n      version = "{version}"\n    }}'
    return f"terraform {{\n  required_providers {{\n    {entry}\n  }}\n}}"


def standing(history: History | None) -> Advice:
    """The advice that follows from a history. Only releases that ran count."""
    marks = history.marks if history else {}
    ran = [release for release, mark in marks.items() if mark.basis == "measured"]
    if history is None or not ran:
        return Advice("No job of this repro has finished yet.", "untested", None)
    if marks[newest := ran[-1]].is_inconclusive:
        sentence = (
            f"Inconclusive: the emulated AWS may be why {name_of(history.component)} {newest} does not pass."
        )
        return Advice(sentence, f"inconclusive on {newest}", None)
    advice = _advice(history)
    if history.is_emulated:
        return Advice(f"{advice.sentence} {ON_THE_EMULATOR}", f"{advice.badge} (emulated)", advice.verdict)
    return advice


def _advice(history: History) -> Advice:
    """For a history whose newest release that ran has a verdict to go by."""
    marks = history.marks
    measured = [(release, mark.seen) for release, mark in marks.items() if mark.basis == "measured"]
    name, (newest, verdict) = name_of(history.component), measured[-1]
    stretches = [
        (key, [release for release, _ in run]) for key, run in groupby(measured, key=lambda pair: pair[1])
    ]
    latest = next(reversed(marks))
    caveat = "" if newest == latest else f" Later releases, up to {latest}, have not run."
    if verdict == "good":
        certain = verdict if newest == latest else None
        if not any(key == "bad" for key, _ in stretches):
            sentence = f"{name} {newest} passes, and no release has shown the bug.{caveat}"
            return Advice(sentence, f"passes on {newest}", certain)
        since = stretches[-1][1][0]
        sentence = f"Upgrade: {name} {since} passes, and so does every later release that ran.{caveat}"
        return Advice(sentence, f"passes from {since}", certain)
    good = next((releases[-1] for key, releases in reversed(stretches) if key == "good"), None)
    cure = (
        f"Pin {good}, the newest that passes."
        if good
        else "No release has passed, so there is nothing to pin."
    )
    if verdict == "bad" and history.is_harmless:
        return Advice(
            f"{name} {newest} has this bug. {NO_NEED_TO_PIN}{caveat}", f"one-time diff on {newest}", verdict
        )
    how = "has this bug" if verdict == "bad" else "fails in another way"
    return Advice(f"{name} {newest} {how}. {cure}{caveat}", f"fails on {newest}", verdict)
