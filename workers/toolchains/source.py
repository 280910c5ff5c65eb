"""What the cache asks of a place that releases come from."""

import re
from pathlib import Path
from typing import Protocol

from bisect_service.experiment import Release

# Lists leave pre-releases out: a search would walk through them, and could recommend one.
FULL_RELEASE = re.compile(r"[0-9]{1,9}\.[0-9]{1,9}\.[0-9]{1,9}")


class Source(Protocol):
    """`engine` is Terraform or OpenTofu, whichever is to run the product. Every failure is a Fault."""

    async def releases(self, product: str, engine: str) -> list[Release]:
        """In any order; none if the product is unknown."""

    def is_complete(self, product: str, engine: str) -> bool:
        """Whether a version that the list skips was never released."""

    def for_opentofu(self, release: Release) -> Release:
        """The same version, from where OpenTofu may take it."""

    async def unpack(self, release: Release, folder: Path) -> None:
        """Leaves the release's programs, verified, somewhere below a folder that does not exist yet."""
