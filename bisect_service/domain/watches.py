"""Watches and their nights. The text under each field is also its description in the API."""

from dataclasses import dataclass
from typing import Literal

from bisect_service.domain.results import Change
from bisect_service.domain.upgrades import UpgradeResult

NightState = Literal["running", "done", "failed", "cancelled"]
WatchKind = Literal["matrix", "upgrade"]


@dataclass(frozen=True, kw_only=True)
class Watch:
    """A matrix or an upgrade check that is run on a schedule."""

    id: str
    """A digest of the repro's id, what is run and the schedule."""
    url: str
    """Its address in the API."""
    repro: str
    """The id of its repro."""
    title: str | None
    """The repro's title."""
    folder: str | None
    """The name of the folder that it was added from. Null without a token."""
    kind: WatchKind
    """The kind of job that each night runs."""
    selectors: dict[str, str]
    """For a matrix: the releases to run, by axis, and `target` if one was given."""
    from_versions: list[str]
    """For an upgrade check: the old releases that were given, each as NAME=VERSION."""
    commits: bool
    """Whether each night also tries the default branch."""
    schedule: str
    """A cron line, in UTC."""
    next_run: float
    """When its next night is due, in seconds since the epoch."""
    created_at: float
    """When it was added, in seconds since the epoch."""


@dataclass(frozen=True, kw_only=True)
class Night:
    """One job of a watch, with what it found to have changed."""

    id: str
    """Its id, which is also its job's."""
    watch: str
    """The id of its watch."""
    repro: str
    """The id of the watch's repro."""
    title: str | None
    """The repro's title."""
    folder: str | None
    """The name of the folder that its watch was added from. Null without a token."""
    job: str
    """Its job's address in the API."""
    state: NightState
    """Whether it is under way, or how it ended."""
    started_at: float
    """When it started, in seconds since the epoch."""
    finished_at: float | None
    """When it ended, in seconds since the epoch. Null while it runs."""
    summary: str | None
    """Its result in words, or why it has none. Null while it runs."""
    changes: list[Change]
    """What differs from the night before, the most pressing first."""


@dataclass(frozen=True, kw_only=True)
class UpgradeMemory:
    """What a watch that checks an upgrade carries from one night to the next."""

    # As NAME=VERSION, where the first night began for each component whose release nothing states.
    first_releases: list[str]
    known: UpgradeResult  # with every finding that is not news


def watch_url(watch_id: str) -> str:
    return f"/api/v1/watches/{watch_id}"
