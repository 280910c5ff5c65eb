"""The declared schema. A change here needs a migration; a test holds the two equal."""

from bisect_service.store.tables import access, nightly, work
from bisect_service.store.tables.base import metadata

__all__ = ["access", "metadata", "nightly", "work"]
