"""What one run's transcript amounts to."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from bisect_service.domain.cells import Diff, Outcome
from bisect_service.domain.experiment import digest_of
from bisect_service.domain.pattern import Pattern
from bisect_service.domain.transcript import Entry
from bisect_service.outcome import drift, failure, suspects
from bisect_service.outcome.clouds import cloud_needed_by, of_needed_cloud
from bisect_service.outcome.crash import Crash, find_crash
from bisect_service.outcome.diagnostics import Diagnostic, errors_in, split_output
from bisect_service.outcome.emulator import calls_in, of_unserved, unserved_in
from bisect_service.outcome.failure import HEADLINE_LIMIT, Failure
from bisect_service.outcome.mistakes import Mistake, find_mistake
from bisect_service.outcome.symptom_match import Printed
from bisect_service.outcome.text import flatten, shorten

# Stored beside each reading. Raise it when the same transcript could read differently.
READER_REVISION = 4


class Sighting(NamedTuple):
    """One of the stated symptoms, seen at one step."""

    step: int
    pattern: int  # its position in the list of symptoms
    as_value: bool = False  # only inside a string that a plan or an output shows


@dataclass(frozen=True)
class ParsedRun:
    """What happened in a run, and where the symptom was seen in it."""

    outcome: Outcome
    step: int | None = None  # where it failed or passed wrongly
    headline: str | None = None
    signature: str | None = None  # of the failure as a whole
    signatures: tuple[str, ...] = ()  # of each error or change in it that is not accepted
    sightings: tuple[Sighting, ...] = ()
    passed_wrongly: bool = False  # a step that should give an error gave none
    accepted: bool = False
    unsupported: bool = False
    failed_handshake: bool = False  # Terraform and a provider share no plugin protocol
    lost_trace: bool = False  # a crash whose stack trace did not reach the output
    suspects: tuple[str, ...] = ()  # words in the failure that may be a provider's type
    mistake: Mistake | None = None  # the failure plainly comes from the input
    seconds: float = 0  # of all its commands
    changed_values: tuple[str, ...] = ()  # those of a drift, each as a line for the site's search
    diff: Diff | None = None  # what one more apply did to a drift
    calls: tuple[str, ...] | None = None  # the API operations that it called, if it had the emulated AWS
    unserved: tuple[str, ...] = ()  # those that the emulator could not serve

    @property
    def out_of_reach(self) -> bool:
        """Whether it failed for want of a cloud that has no emulator."""
        return self.mistake is not None and self.mistake.kind == "cloud"


def parse_run(
    transcript: Sequence[Entry], symptom: Sequence[Pattern], accept: Sequence[Pattern]
) -> ParsedRun:
    """Reads a transcript. The first command that did not do what its step expects gives the outcome."""
    commands = [_Command(entry, symptom, accept) for entry in transcript]
    failures = (reading for command in commands if (reading := command.read()))
    # With no failure to name, the headline shows where the symptom was seen, such as in a warning.
    shown = (command.symptom_headline() for command in commands if command.sightings)
    reading = replace(
        next(failures, None) or ParsedRun("pass", headline=next(shown, None)),
        sightings=tuple(sorted({sighting for command in commands for sighting in command.sightings})),
        passed_wrongly=any(command.passed_wrongly for command in commands),
        seconds=sum(entry.seconds for entry in transcript),
        calls=calls_in(transcript),
    )
    return _as_unserved(reading, transcript) if unserved_in(transcript) else reading


def _as_unserved(reading: ParsedRun, transcript: Sequence[Entry]) -> ParsedRun:
    """The reading of a run that the emulator could not serve. It keeps nothing that could count as a bug.

    That holds for a pass too: a provider that passes over a refused request has not done what it does on AWS.
    """
    unserved = unserved_in(transcript)
    gap = of_unserved(unserved)
    step = next(entry.step for entry in transcript if entry.unserved)
    return ParsedRun(
        reading.outcome,
        step if reading.step is None else reading.step,
        gap.headline,
        gap.signature,
        seconds=reading.seconds,
        calls=reading.calls,
        unserved=unserved,
    )


@dataclass
class _Command:
    entry: Entry
    symptom: Sequence[Pattern]
    accept: Sequence[Pattern]

    def __post_init__(self) -> None:
        self.parts = split_output(self.entry.output)
        self.passed_wrongly = (
            self.entry.expect == "error" and self.entry.exit_code == 0 and not self.entry.drift
        )

    @cached_property
    def errors(self) -> list[Diagnostic]:
        """Where the command printed no error as such, what it did print stands for one."""
        if errors := errors_in(self.parts):
            return list(dict.fromkeys(errors))
        printed = flatten("\n".join(part for part in self.parts if isinstance(part, str)))
        return [Diagnostic("Error", f"Exit status {self.entry.exit_code}", printed)]

    @cached_property
    def crash(self) -> Crash | None:
        exit_code = self.entry.exit_code
        return find_crash(self.entry.output, exit_code, self.errors) if exit_code else None

    @cached_property
    def sightings(self) -> list[Sighting]:
        if not self.symptom:
            return []
        printed = Printed([*self.parts, *self.entry.drift, self.crash.message if self.crash else ""])
        return [
            Sighting(self.entry.step, position, as_value=not said)
            for position, pattern in enumerate(self.symptom)
            if (said := printed.says(pattern)) or printed.has_value(pattern)
        ]

    def read(self) -> ParsedRun | None:
        """None if the command did what its step expects."""
        entry = self.entry
        if entry.exit_code is None:
            timeout = failure.of_timeout(entry)
            return self._reading("timeout", [timeout], suspects.named_by_addresses([timeout.headline]))
        if entry.drift:
            changes = [failure.of_drift(change, entry) for change in drift.in_order(entry.drift)]
            reading = self._reading("drift", changes, suspects.named_by_addresses(entry.drift))
            return replace(reading, changed_values=drift.searchable_values(entry), diff=drift.diff_of(entry))
        if self.passed_wrongly:
            headline = f"{shorten(flatten(entry.command), 100)} passed, but should have given an error"
            return replace(self._reading("pass", [Failure(headline, "passed")]), signatures=())
        if entry.exit_code == 0 or entry.expect == "any":
            return None
        if self.crash:
            named = suspects.named_by_crash(entry.output) or suspects.named_by_errors(self.errors)
            reading = self._reading("crash", [self.crash.failure], named)
            return replace(reading, lost_trace=not self.crash.has_trace)
        is_expected = entry.expect == "error" and not any(map(cloud_needed_by, self.errors))
        return None if is_expected else self._read_errors()

    def symptom_headline(self) -> str | None:
        if self.crash:
            return self.crash.failure.headline
        diagnostics = (part for part in self.parts if isinstance(part, Diagnostic))
        if shown := next((part for part in diagnostics if _says(part, self.symptom)), None):
            return failure.of_diagnostic(shown).headline
        if said := [sighting for sighting in self.sightings if not sighting.as_value]:
            return shorten(f"The output shows: {flatten(self.symptom[said[0].pattern].text)}", HEADLINE_LIMIT)
        return None

    def _read_errors(self) -> ParsedRun:
        accepted = {error for error in self.errors if _says(error, self.accept)}
        # Errors about the same line follow from one another; one elsewhere is a failure of its own.
        places = {error.place for error in accepted if error.place}
        errors = failure.without_companions(self.errors)
        unaccepted = [error for error in errors if error not in accepted and error.place not in places]
        is_accepted = bool(accepted) and not unaccepted
        unsupported = {error for error in unaccepted if failure.is_unsupported(error)}
        # The order is the same whichever error Terraform printed first, and the most telling one leads.
        ranked = sorted(
            unaccepted or errors,
            key=lambda e: (not _says(e, self.symptom), e not in accepted, e not in unsupported, e.worded()),
        )
        ranked.sort(key=lambda error: not cloud_needed_by(error))
        # Terraform 0.11 has the addresses in the list of errors, not in its items.
        lists = [part for part in self.parts if isinstance(part, Diagnostic) and part.listed]
        named = suspects.named_by_errors([*ranked, *lists])
        failures = [of_needed_cloud(error) or failure.of_diagnostic(error) for error in ranked]
        reading = self._reading("error", failures, named)
        if is_accepted:
            return replace(reading, accepted=True, signatures=())
        return replace(
            reading,
            unsupported=bool(unsupported),
            failed_handshake=any(map(failure.is_failed_handshake, unaccepted)),
            mistake=find_mistake(unaccepted),
        )

    def _reading(
        self, outcome: Outcome, failures: Sequence[Failure], named: tuple[str, ...] = ()
    ) -> ParsedRun:
        signatures = tuple(sorted({each.signature for each in failures}))
        signature = digest_of(signatures)[:12]
        return ParsedRun(
            outcome, self.entry.step, failures[0].headline, signature, signatures, suspects=named
        )


def _says(diagnostic: Diagnostic, patterns: Sequence[Pattern]) -> bool:
    printed = Printed([diagnostic])
    return any(printed.says(pattern) for pattern in patterns)
