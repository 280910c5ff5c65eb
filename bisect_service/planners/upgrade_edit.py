"""Settles what an upgrade is compared with, when the user has edited the files as well.

The control is the old files applied and today's files planned, all on the old releases. It shows what the
edit does by itself, which is then no finding. Where the old releases reject today's files there is no
control, and the old files take its place.
"""

from bisect_service.domain.errors import InputError
from bisect_service.domain.experiment import Toolset
from bisect_service.domain.transcript import Entry
from bisect_service.planners.plan import PlanContext
from bisect_service.planners.trials import Trials
from bisect_service.planners.upgrade_reach import Reach, find_reach
from bisect_service.upgrade.differences import fail_alike, in_words


def reach_with_edit(context: PlanContext, trials: Trials, old: Toolset, new: Toolset) -> Reach:
    """As `find_reach`, for a repro with an old side. It tells `trials` if there is no control."""
    rejection = _rejection_of_first_plan(trials, old, new)
    if rejection is None:
        reach = find_reach(context, trials, old, new)
        rejection = _rejection_after_apply(trials, old, new) if "plan" in reach.depths else None
        if rejection is None:
            reach.notes.append(
                "The files have changed too. What your edit does on the old releases is not shown."
            )
            return reach
    trials.do_without_control(new)
    reach = find_reach(context, trials, old, new)
    reach.notes.append(
        "Your edit cannot be tried apart from the upgrade, so releases that reject today's files ran the old "
        f"files. On the old releases, today's files fail with: {in_words(rejection)}"
    )
    return reach


def _rejection_of_first_plan(trials: Trials, old: Toolset, new: Toolset) -> Entry | None:
    """How today's files fail on the old releases, unless a sandbox or a mistake in them may be the cause."""
    _, on_old, on_new = trials.get([("apply", new, 1), ("plan", old, 1), ("plan", new, 1)])
    if on_old.unserved:
        return None
    if not (on_old.failed and on_new.failed):
        return on_old.failed
    on_old, on_new = trials.get([("validate", old, 1), ("validate", new, 1)])
    return None if fail_alike(on_old, on_new) else on_old.failed


def _rejection_after_apply(trials: Trials, old: Toolset, new: Toolset) -> Entry | None:
    """How today's files fail on the old releases only once there is state, as a `moved` block may.

    Raises InputError if they fail in the same way on the new ones.
    """
    (upgraded,) = trials.get([("apply", new, 1)])
    if not (upgraded.failed or upgraded.changes):
        return None
    (control,) = trials.get([("apply", old, 1)])
    if not control.failed or control.unserved or trials.of_old_files("apply").failed:
        return None
    if fail_alike(control, upgraded):
        raise InputError(
            "once the old files are applied, today's files fail on the old releases and the new alike."
            f"\n\n{in_words(control.failed)}"
        )
    return control.failed
