"""Recognises the error of a provider that needs a cloud which a run cannot reach."""

import re

from bisect_service.domain.clouds import CLOUDS, Cloud
from bisect_service.outcome.diagnostics import Diagnostic
from bisect_service.outcome.failure import Failure


def cloud_needed_by(error: Diagnostic) -> Cloud | None:
    """The cloud, if the error comes from a run's made-up credentials for it."""
    return next((cloud for cloud in CLOUDS if re.search(cloud.refusal, error.worded())), None)


def of_needed_cloud(error: Diagnostic) -> Failure | None:
    """Such an error as a failure. Its signature is the same however a release words it."""
    if not (cloud := cloud_needed_by(error)):
        return None
    what = f"The block at {error.place}" if error.place and "<empty>" not in error.place else "This step"
    return Failure(f"{what} needs {cloud.name}, which a run cannot reach", f"needs {cloud.name}")
