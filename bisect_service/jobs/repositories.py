"""Which components' commits a job may build. The operator lists the repositories, and never a submitter."""

from collections.abc import Collection

from bisect_service.domain.errors import InputError
from bisect_service.domain.options import JobOptions
from bisect_service.planners.matrix import selected_axes
from bisect_service.planners.reported_releases import engine_of
from bisect_service.repro.model import Repro


def with_repository(repro: Repro, options: JobOptions, listed: Collection[str]) -> tuple[str, ...]:
    """Those of a bisect's components, or of those that a watch varies, that are `listed`.

    Raises InputError if none is.
    """
    if options.kind == "matrix":
        varied = selected_axes(repro, options)
        on_axis = {"provider": varied.target, "terraform": engine_of(repro)}
        names = [name for axis in varied.axes if (name := on_axis.get(axis))]
    else:
        names = [engine_of(repro), *repro.providers]
    if found := tuple(name for name in names if name in listed):
        return found
    otherwise = ", or else give --git PATH to a command that runs here" if options.kind == "bisect" else ""
    raise InputError(
        f"commits need a repository of {' or '.join(names) or 'what the watch varies'}. "
        f"The operator must list one in TFBISECT_REPOSITORIES{otherwise}"
    )
