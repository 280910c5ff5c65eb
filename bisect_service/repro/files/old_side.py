"""A repro may hold a second, whole repro in one folder: the files as they were before an upgrade.

Each side is chosen, searched for secrets and loaded as if it stood alone, so neither sees the other's files.
"""

from collections.abc import Collection, Mapping
from typing import TypeVar

OLD_SIDE = "tfbisect-old/"

T = TypeVar("T")


def sides_of(paths: Collection[str]) -> list[str]:
    """What the paths of each side start with: nothing for today's, and then OLD_SIDE if there is one."""
    return ["", OLD_SIDE] if any(path.startswith(OLD_SIDE) for path in paths) else [""]


def of_side(side: str, by_path: Mapping[str, T]) -> dict[str, T]:
    """One side's part of a mapping, by the paths that it would have alone."""
    return {
        path.removeprefix(side): value
        for path, value in by_path.items()
        if path.startswith(OLD_SIDE) == bool(side)
    }


def paths_of_side(side: str, paths: Collection[str]) -> set[str]:
    """One side's paths, as it would have them alone."""
    return set(of_side(side, dict.fromkeys(paths)))


def in_side(side: str, by_path: Mapping[str, T]) -> dict[str, T]:
    """The reverse of `of_side`."""
    return {side + path: value for path, value in by_path.items()}


def with_old_notes(notes: list[str], old_notes: Collection[str]) -> list[str]:
    """Today's notes, and then those that hold for the old side alone."""
    return [*notes, *(f"Of the old files: {note}" for note in old_notes if note not in notes)]
