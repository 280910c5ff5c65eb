"""What was read from a bug report, as a job carries it until the report has been tried."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Symptom:
    """The failure that a report shows, without the reporter's own names."""

    text: str | None = None
    """The most telling words of the error."""
    phrases: tuple[str, ...] = ()
    """All of its words that a run's error must have too, to be the same failure."""
    resource_type: str = ""
    """The type of the resource or data source that fails or drifts."""
    attributes: tuple[str, ...] = ()
    """The attributes that the report's plan changes."""
    passes_wrongly: bool = False
    """Whether the report says that a command should fail, and does not."""
    drift: str | None = None
    """`replace` or `update`, where the report shows a plan and no error."""
    fingerprint: str = ""
    """Where no failure was recognised: digests of the report's prose, in which to look for a run's error."""
    provider: str | None = None
    """The type of the provider that the failure names."""
    function: str = ""
    """The first frame in a stack trace that is the provider's own, or else Terraform's."""
    schemaless: tuple[str, ...] = ()
    """The attributes that the printed types show to have no type."""
    at_read: bool = False
    """Whether the failure came while a resource was read."""
    at_apply: bool = False
    """Whether the failure came while a change was applied."""
    in_provider_block: bool = False
    """Whether the error points at a provider block."""

    @property
    def is_stated(self) -> bool:
        """Whether there is anything to hold a run against."""
        return bool(self.text or self.drift or self.passes_wrongly)


@dataclass(frozen=True)
class DraftNotes:
    """What the importer knows of a draft, beside its files."""

    assumed: tuple[str, ...]
    """What the report left open, and what was taken for it."""
    missing: tuple[str, ...]
    """What the repro still needs."""
    symptom: Symptom
    """The failure that the report shows."""


@dataclass(frozen=True)
class Imported:
    """How the import went, for a triage that goes on from it."""

    assumed: tuple[str, ...]
    """What the report left open, and what was taken for it."""
    missing: tuple[str, ...]
    """What the repro still needs."""
    reproduces: bool | None
    """Whether a real run showed the reported failure. Null if that cannot be told."""
    outcome: str
    """What the trial run gave."""
