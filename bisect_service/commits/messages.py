"""What a commit's message says."""

import re

_PULL_REQUEST = re.compile(r"^Merge pull request #(\d{1,9})\b|\(#(\d{1,9})\)\s*$")


def pull_request_in(subject: str) -> int | None:
    """The number that GitHub puts into the subject of a merge, or of a squashed pull request."""
    found = _PULL_REQUEST.search(subject)
    return int(found[1] or found[2]) if found else None


def is_backport(subject: str, original: str, original_subject: str) -> bool:
    """Whether a commit with this subject looks like a copy of the commit with the id `original`."""
    said = _PULL_REQUEST.sub("", original_subject).strip()
    return original in subject or (bool(said) and said in subject)
