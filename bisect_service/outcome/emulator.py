"""What a run asked of the emulated AWS, and the failure of a run that the emulator could not serve."""

from collections.abc import Iterable, Sequence

from msgspec import UNSET

from bisect_service.domain.transcript import Entry
from bisect_service.outcome.failure import HEADLINE_LIMIT, Failure
from bisect_service.outcome.text import flatten, shorten

_MAX_NAMED = 3


def calls_in(transcript: Sequence[Entry]) -> tuple[str, ...] | None:
    """The operations that a run called, in order of name. None if it had no emulator."""
    known = [entry.calls for entry in transcript if entry.calls is not UNSET]
    return tuple(sorted(set().union(*known))) if known else None


def unserved_in(transcript: Sequence[Entry]) -> tuple[str, ...]:
    """The operations that the emulator could not serve in a run, in order of name."""
    return tuple(sorted({name for entry in transcript for name in entry.unserved or ()}))


def of_unserved(operations: Sequence[str]) -> Failure:
    """The failure of a run with unserved requests. What the provider made of them is no part of it."""
    headline = flatten(f"The emulator cannot serve {some_operations(operations)}")
    return Failure(shorten(headline, HEADLINE_LIMIT), f"emulator: {' '.join(operations)}")


def some_operations(operations: Iterable[str]) -> str:
    """The first few of these operations, and how many more there are."""
    names = list(operations)
    more = f" and {len(names) - _MAX_NAMED} more" if len(names) > _MAX_NAMED else ""
    return ", ".join(names[:_MAX_NAMED]) + more
