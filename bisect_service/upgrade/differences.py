"""Finds what a trial shows that the trials of the old releases do not."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache

from bisect_service.domain.findings import FindingKind
from bisect_service.domain.transcript import Entry
from bisect_service.domain.trials import Changes, Planned, Trial, TrialKind, Value
from bisect_service.outcome.diagnostics import errors_in, split_output
from bisect_service.outcome.parsed_run import ParsedRun, parse_run
from bisect_service.upgrade.plan_values import OUTPUT, is_among, joined_like

_INDEX = re.compile(r'\[(?:\d+|"(?:[^"\\]|\\.)*")\]')


@dataclass(frozen=True)
class Difference:
    """Two differences are equal if they are the same thing, seen in two trials."""

    kind: FindingKind
    address: str | None = None
    subject: str | None = None  # the attribute that changes, or what identifies a failure or a warning
    attribute: str | None = field(default=None, compare=False)
    before: Value | None = field(default=None, compare=False)
    after: Value | None = field(default=None, compare=False)
    headline: str | None = field(default=None, compare=False)

    @property
    def is_failure(self) -> bool:
        return self.kind in ("crash", "error")


@lru_cache(maxsize=256)
def failure_of(entry: Entry) -> ParsedRun:
    """How a failed command reads."""
    return parse_run([entry], (), ())


def fail_alike(one: Trial, other: Trial) -> bool:
    """Whether both trials fail before they have a plan, and with the same failure."""
    if not (one.failed and other.failed):
        return False
    return failure_of(one.failed).signature == failure_of(other.failed).signature


def in_words(failed: Entry) -> str | None:
    """A failure's headline, after the line of the configuration that its first error points at."""
    headline = failure_of(failed).headline
    errors = errors_in(split_output(failed.output))
    place = errors[0].place if errors else ""
    return f"{place}: {headline}" if place and not failure_of(failed).out_of_reach else headline


def without_indexes(address: str) -> str:
    """The address of a resource's block, as in `module.a.b_c.d` for `module.a[0].b_c.d["x"]`."""
    return _INDEX.sub("", address)


def differences(
    depth: TrialKind, trial: Trial, old: Sequence[Trial], applied: Collection[str]
) -> list[Difference]:
    """What `trial` shows that none of the `old` trials explains.

    `applied` are resources that could be applied.
    """
    if trial.unserved:
        return []
    found = _unexplained(_messages(trial), (each for baseline in old for each in _messages(baseline)))
    if trial.failed:
        return [each for each in found if each.is_failure]
    if depth == "apply":
        return found + _new_actions(trial, [baseline.changes for baseline in old], applied)
    first_plans = [baseline.changes for baseline in old if not baseline.failed]
    return found + list(_in_first_plans(trial.changes, first_plans, applied))


def new_calls(difference: Difference, bad: Trial, good: Sequence[Trial]) -> tuple[str, ...]:
    """What a trial asked of the emulator on its way to a difference, and no trial without it did."""
    calls = set(bad.calls)
    if difference.is_failure and bad.new_apply_failed:
        calls.update(bad.new_apply_failed.calls or ())
    return tuple(sorted(calls.difference(*(trial.calls for trial in good))))


def is_planned_again(difference: Difference, trial: Trial) -> bool | None:
    """Whether a change is still in the plan after one apply. None if no such plan was made."""
    if trial.changes_again is None or difference.address is None:
        return None
    return difference in set(_actions(trial.changes_again))


def _unexplained(found: Iterable[Difference], on_old: Iterable[Difference]) -> list[Difference]:
    known = set(on_old)
    return [each for each in found if each not in known]


def _messages(trial: Trial) -> Iterator[Difference]:
    """A trial's failures and warnings."""
    on_old = failure_of(trial.old_apply_failed).signatures if trial.old_apply_failed else ()
    for entry in filter(None, (trial.failed, trial.new_apply_failed)):
        failure = failure_of(entry)
        # Neither the emulator's gap nor a cloud that is out of reach is any release's error.
        if failure.unserved or (failure.out_of_reach and len(failure.signatures) == 1):
            continue
        # What could not be applied on the old releases is tried again on the new, and fails again.
        if not on_old or not set(failure.signatures) <= set(on_old):
            kind: FindingKind = "crash" if failure.outcome == "crash" else "error"
            yield Difference(
                kind,
                subject=failure.signature,
                headline=failure.headline if kind == "crash" else in_words(entry),
            )
    for warning in trial.warnings:
        yield Difference("warning", subject=warning, headline=warning)


def _new_actions(trial: Trial, old: Sequence[Changes], applied: Collection[str]) -> list[Difference]:
    """The changes in the plan after an apply, less those that the old releases plan too."""
    found = _unexplained(_actions(trial.changes), (each for changes in old for each in _actions(changes)))
    if not trial.old_apply_failed:
        found += _outputs_that_were_null(trial.changes, old)
    always_updated = {address for changes in old for address in changes}
    return [
        each
        for each in found
        if not (each.kind == "create" and trial.old_apply_failed and each.address not in applied)
        and not (each.kind == "update" and each.subject is None and each.address in always_updated)
    ]


def _outputs_that_were_null(new: Changes, old: Sequence[Changes]) -> Iterator[Difference]:
    """The outputs that gain a value. A state has no null outputs, so the plan creates these."""
    for address, planned in new.items():
        is_created = address.startswith(OUTPUT) and planned.action == "create"
        # Before 0.14 every plan creates every output, null or not.
        if is_created and not any(address in changes for changes in old):
            yield from (
                _of_attribute("value", address, name, planned) for name in _changed_attributes(planned)
            )


def _actions(changes: Changes) -> Iterator[Difference]:
    for address, planned in changes.items():
        changed = _changed_attributes(planned)
        if address.startswith(OUTPUT):
            # An output that is created has no old value, and one that is only unknown follows some resource.
            if planned.action != "create":
                yield from (_of_attribute("value", address, name, planned) for name in changed)
        elif planned.action == "update" and changed:
            yield from (_of_attribute("update", address, name, planned) for name in changed)
        elif planned.action == "replace" and (name := planned.forced_by):
            before, after = planned.before.get(name), planned.after.get(name)
            yield Difference("replace", address, attribute=name, before=before, after=after)
        else:
            yield Difference(planned.action, address)


def _changed_attributes(planned: Planned) -> list[str]:
    return [name for name in planned.before | planned.after if not is_among(name, planned.unknown)]


def _of_attribute(kind: FindingKind, address: str, name: str, planned: Planned) -> Difference:
    return Difference(kind, address, name, name or None, planned.before.get(name), planned.after.get(name))


def _in_first_plans(new: Changes, old: Sequence[Changes], applied: Collection[str]) -> Iterator[Difference]:
    """What a first plan would create differently. Whatever differs between the old plans is passed over."""
    if not old:
        return
    unsteady = {without_indexes(address) for changes in old for address in changes.keys() ^ old[0].keys()}
    for address in old[0] | new:
        if without_indexes(address) in unsteady:
            continue
        if address not in new:
            if not address.startswith(OUTPUT) or old[0][address].after:
                yield Difference("value" if address.startswith(OUTPUT) else "delete", address)
        elif address not in old[0]:
            if not address.startswith(OUTPUT) or new[address].after:
                yield Difference("value" if address.startswith(OUTPUT) else "create", address)
        else:
            yield from _other_values(
                address, new[address], [each[address] for each in old], address in applied
            )


def _other_values(
    address: str, new: Planned, old: Sequence[Planned], was_applied: bool
) -> Iterator[Difference]:
    new = replace(new, after=joined_like(new.after, old[0].after))
    old = [replace(each, after=joined_like(each.after, new.after)) for each in old]
    first = old[0]
    for name in first.after | new.after:
        before, after = first.after.get(name), new.after.get(name)
        if _digest(before) == _digest(after) or is_among(name, [*new.unknown, *first.unknown]):
            continue
        if any(is_among(unknown, [name]) for unknown in [*new.unknown, *first.unknown]):
            continue  # a collection that is one value, and of which a part is not known yet
        if any(_digest(each.after.get(name)) != _digest(before) for each in old):
            continue
        # A schema that gains, drops or reorders attributes is harmless unless the plan after an apply says
        # so.
        if was_applied and (before is None or after is None or _has_moved(name, before, new)):
            continue
        yield Difference("value", address, name, name or None, before, after)


def _digest(value: Value | None) -> str | None:
    return value.digest if value else None


def _has_moved(name: str, value: Value, new: Planned) -> bool:
    """Whether the value is at another index of the same list."""
    place = without_indexes(name)
    return "[" in name and any(
        each.digest == value.digest and without_indexes(other) == place for other, each in new.after.items()
    )
