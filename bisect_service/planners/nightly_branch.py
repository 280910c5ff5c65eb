"""A night's try of a default branch: its head against the newest release, and the commit between them."""

from dataclasses import replace

from bisect_service.domain.commits import BranchCheck, CommitEdge
from bisect_service.domain.errors import Fault
from bisect_service.domain.experiment import Release, Toolset
from bisect_service.outcome.emulator import some_operations
from bisect_service.outcome.verdict import define_bug
from bisect_service.planners.commit_edge import EdgeSearch
from bisect_service.planners.evidence import JudgedCell
from bisect_service.planners.plan import PlanContext
from bisect_service.planners.reported_cell import Reproduction
from bisect_service.planners.trials import Waiting, phase
from bisect_service.search.flakiness import MIN_PASSES, REPRODUCE_TRIES

_MIN_FAILURES = 2  # one may be an accident, and the head's own commit would be blamed for it


def check_branch(
    context: PlanContext, reproduction: Reproduction, toolset: Toolset, newest: Release
) -> BranchCheck:
    """Compares a component's head with its `newest` release, with the other components as in `toolset`.

    Raises Waiting for what has yet to be listed, built or run.
    """
    check = BranchCheck(component=newest.product, release=newest.label, standing="unknown")
    on_release = replace(reproduction, cell=reproduction.sibling(toolset.with_release(newest)))
    on_release = _about_failure_of(on_release.cell, on_release)
    _confirm(context, on_release, newest)
    released = on_release.cell
    if released.verdict not in ("good", "bad") or released.given_up:
        return replace(check, reason=f"{newest.label} gave no verdict to compare it with.")
    search = EdgeSearch(context, on_release, newest, None, released.verdict)
    if (head := search.head()) is None:
        return replace(check, reason=search.so_far.reason)
    check, built = replace(check, head=head), search.head_cell
    if built is None:
        return replace(check, reason=head.why_not)
    if released.verdict == "good" and built.verdict != "good":
        on_head = _about_failure_of(built, on_release)
        return _broken(context, check, on_head, newest, on_head.sibling(built.toolset))
    if built.verdict == "other":
        return replace(check, reason=head.why_not)
    if built.verdict == released.verdict:
        return replace(check, standing=released.verdict)
    return _narrowed(context, replace(check, standing="fixed"), on_release, newest, released)


def _about_failure_of(cell: JudgedCell, reproduction: Reproduction) -> Reproduction:
    """The same reproduction, whose bug is this cell's failure if that is not the repro's own bug.

    A repro that guards against regressions cannot know how it will one day fail.
    """
    if cell.verdict != "other":
        return reproduction
    bug = define_bug(cell.readings, has_symptom=False)
    judged = reproduction.evidence.cell(reproduction.cell.toolset, reproduction.minimum_mode, bug)
    return replace(reproduction, cell=judged)


def _confirm(context: PlanContext, on_release: Reproduction, newest: Release) -> None:
    """Waits until the release has run, and has passed often enough if it passes."""
    cell = on_release.cell
    flakiness = context.evidence.flakiness(on_release.minimum_mode, cell.bug)
    if requests := cell.top_up(max(flakiness.passes_needed, MIN_PASSES) if cell.verdict == "good" else 1):
        with phase(f"Running {newest.label}, to compare the default branch with it"):
            raise Waiting(requests)


def _broken(
    context: PlanContext, check: BranchCheck, on_release: Reproduction, newest: Release, built: JudgedCell
) -> BranchCheck:
    """The answer where the head does not pass and the release does."""
    assert check.head
    failing = built.as_result()
    if failing.verdict != "bad":  # such as a request that the emulator cannot serve
        return replace(check, reason=check.head.why_not)
    if failing.failures < _MIN_FAILURES:
        if requests := built.top_up(min(failing.runs + 1, REPRODUCE_TRIES)):
            with phase("Running the default branch again"):
                raise Waiting(requests)
        return replace(check, reason=f"it failed in only 1 of {failing.runs} runs: {failing.headline}")
    _confirm(context, on_release, newest)
    if on_release.cell.verdict != "good" or on_release.cell.given_up:
        return replace(check, reason=f"{newest.label} gave no verdict to compare it with.")
    head = replace(check.head, verdict="bad", why_not=None)
    check = replace(check, standing="broken", head=head, headline=failing.headline)
    if new_calls := failing.calls_beyond(on_release.cell.as_result()):
        reason = f"The emulator may be the cause, since only the head calls {some_operations(new_calls)}."
        return replace(check, standing="inconclusive", reason=reason)
    return _narrowed(context, check, on_release, newest, built)


def _narrowed(
    context: PlanContext, check: BranchCheck, on_release: Reproduction, newest: Release, failing: JudgedCell
) -> BranchCheck:
    assert check.head
    search = EdgeSearch(context, on_release, newest, failing, "bad" if check.standing == "fixed" else "good")
    try:
        edge = search.up_to_commit(check.head.commit)  # the branch may have moved on since it was tried
    except Fault as fault:  # the night's matrix stands all the same
        edge = CommitEdge(state="unknown", reason=str(fault))
    if edge.state == "no-difference":
        reason = f"Builds from source do not differ, so no commit is blamed. {edge.reason}"
        return replace(check, standing="inconclusive", reason=reason)
    return replace(check, edge=edge)
