"""The two ways a job can fail: the user's input, or a fault of ours."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Place:
    """A position in a repro, as the user would look for it."""

    file: str
    line: int | None = None

    def __str__(self) -> str:
        return self.file if self.line is None else f"{self.file}:{self.line}"


class InputError(Exception):
    """Something the user can correct. Exit status 2, HTTP 4xx."""

    def __init__(self, cause: str, place: Place | None = None) -> None:
        super().__init__(f"{place}: {cause}" if place else cause)


class LimitError(InputError):
    """Input past one of the stated size limits."""


class MissingRelease(InputError):
    """A version that no release of the source matches."""


class Fault(Exception):
    """A download, sandbox, cluster or resource failure. Never a cell's outcome. Exit status 3."""


class OperatorsFault(Fault):
    """A fault whose text may name the operator's paths or addresses. A service stores only `in_public`."""

    def __init__(self, text: str, *, in_public: str) -> None:
        super().__init__(text)
        self.in_public = f"{in_public}; the worker's log says why"


class NoSandbox(Fault):
    """This machine cannot run any cell, so trying other cells is pointless."""
