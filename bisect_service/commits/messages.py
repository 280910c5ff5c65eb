"""What a commit's message says."""

import re

_PULL_REQUEST = re.compile(r"^Merge pull request #(\d{1,9})\b|\(#(\d{1,9})\)\s*$")


def pull_request_in(subject: str) -> int | None:
    """The number that GitHub puts into the subject of a merge, or of a squashed pull request."""
    found = _PULL_REQUEST.search(subject)
    return int(found[1] or found[2]) if found else None
