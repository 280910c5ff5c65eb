"""Adding watches, and starting and closing their nights."""

import asyncio
import secrets
import time
from collections.abc import Collection
from dataclasses import replace
from datetime import UTC, datetime

from cronsim import CronSim, CronSimError

from bisect_service.domain.documents import from_json
from bisect_service.domain.errors import InputError
from bisect_service.domain.experiment import digest_of
from bisect_service.domain.job import Job
from bisect_service.domain.options import JobOptions
from bisect_service.domain.results import MatrixResult
from bisect_service.domain.upgrades import UpgradeResult
from bisect_service.domain.watches import UpgradeMemory, Watch, watch_url
from bisect_service.jobs.repositories import with_repository
from bisect_service.jobs.start import Releases, check_selection
from bisect_service.jobs.stored import stored_files, stored_repro
from bisect_service.jobs.submit import Submission, cancel, check_submission, new_job_for
from bisect_service.planners.nightly_upgrade import compare_upgrades, unstated_releases
from bisect_service.planners.search_space import SearchSpace
from bisect_service.report.branches import remembered_branches
from bisect_service.report.changes import remembered
from bisect_service.store import jobs, owners, repros, watches
from bisect_service.store.database import Database, DatabaseFault, DatabaseOutage

DEFAULT_SCHEDULE = "0 3 * * *"
PRIORITY = 1  # a person's job has 0


def next_run(schedule: str, after: float) -> float:
    """Schedules are in UTC, so no night is skipped or doubled when clocks change."""
    try:
        if len(schedule.split()) != 5:
            raise CronSimError("it needs five fields")
        return next(CronSim(schedule, datetime.fromtimestamp(after, UTC))).timestamp()
    except (CronSimError, StopIteration, ValueError) as error:
        cause = str(error).lower() or "it never comes"
        raise InputError(f"the schedule is not a cron line such as {DEFAULT_SCHEDULE!r}: {cause}") from None


async def add_watch(
    database: Database,
    submission: Submission,
    schedule: str,
    releases: Releases,
    *,
    commits_in: Collection[str] | None = None,
) -> Watch:
    """`submission` is of the matrix or the upgrade to run. Adding the same watch again changes nothing.

    For a watch that tries default branches, `commits_in` gives the components that have a repository.
    """
    options, repro, now = submission.options, submission.repro, time.time()
    assert repro and options.kind in ("matrix", "upgrade")
    selectors = {str(axis): selector for axis, selector in options.selectors.items()}
    if options.kind == "matrix" and not selectors:
        selectors["provider" if repro.providers else "terraform"] = "all"
    if options.target:
        selectors["target"] = options.target
    schedule = " ".join(schedule.split())
    given = options.from_versions
    from_versions = sorted([given] if isinstance(given, str) else given)
    runs: dict[str, object] = (
        {"selectors": selectors} if options.kind == "matrix" else {"from_versions": from_versions}
    )
    if commits_in is not None:
        if options.kind != "matrix":
            raise InputError("commits belongs to a watch of a matrix, not of an upgrade")
        runs["commits"] = True
    watch_id = digest_of({"repro_id": submission.repro_id, **runs, "schedule": schedule})[:16]
    watch = Watch(
        id=watch_id,
        url=watch_url(watch_id),
        repro=submission.repro_id,
        title=repro.title,
        folder=submission.folder,
        kind=options.kind,
        selectors=selectors,
        from_versions=from_versions,
        commits=commits_in is not None,
        schedule=schedule,
        next_run=next_run(schedule, now),
        created_at=now,
    )
    if commits_in is not None:
        with_repository(repro, _options_of(watch), commits_in)
    await check_selection(repro, _options_of(watch), releases)
    await repros.add(database, submission.repro_id, repro.title, submission.archive)
    await watches.add(database, watch)
    return await watches.get(database, watch_id) or watch


async def remove_watch(database: Database, watch_id: str) -> bool:
    removed = await watches.remove(database, watch_id)
    if removed and removed.open_night:
        await cancel(database, removed.open_night)
    return removed is not None


async def start_due(database: Database, now: float) -> bool:
    """However many nights were missed, one is run."""
    started = False
    for watch in await watches.due(database, now):
        following = next_run(watch.schedule, now)
        try:
            started |= bool(await _start(database, watch, following))
        except DatabaseOutage:
            raise
        except (InputError, DatabaseFault) as error:  # one watch must not hold up the others
            await watches.postpone(database, watch, following, str(error), secrets.token_hex(8))
    return started


async def run_now(database: Database, watch_id: str, notify: bool, owner: str | None = None) -> str | None:
    """The id of the watch's open night, which is also its job's. The schedule stays as it is.

    A night that this call starts belongs to `owner`, if a local command gives one.
    """
    await owners.cancel_abandoned(database)
    await close_ended(database, notify)
    while watch := await watches.get(database, watch_id):
        night_id = await watches.open_night_of(database, watch_id)
        if night_id := night_id or await _start(database, watch, watch.next_run, owner):
            return night_id
    return None


async def close_ended(database: Database, notify: bool) -> None:
    """`notify`: there is a webhook to tell of changes."""
    for night_id in await watches.ended_nights(database):
        job = await jobs.get(database, night_id)
        if job and isinstance(job.result, MatrixResult):
            await _close_matrix(database, job, job.result, notify)
        elif job and isinstance(job.result, UpgradeResult):
            await _close_upgrade(database, job, job.result, notify)
        else:
            why = job.error.message if job and job.error else "The job was cancelled."
            await watches.close_night(database, night_id, job.state if job else "cancelled", why)


async def _close_matrix(database: Database, job: Job, result: MatrixResult, notify: bool) -> None:
    cells = remembered(await watches.cells_before(database, job.id), result.cells)
    branches = remembered_branches(await watches.branches_before(database, job.id), result.branches or ())
    await watches.close_night(
        database,
        job.id,
        "done",
        result.summary,
        changes=result.changes or (),
        cells=cells,
        branches=branches,
        notify=notify,
    )


async def _close_upgrade(database: Database, job: Job, result: UpgradeResult, notify: bool) -> None:
    """The first night announces nothing, and is what the second is compared with."""
    night, stored_space = await watches.night(database, job.id), await jobs.search_space_of(database, job.id)
    if night is None or stored_space is None:  # the watch or the job was deleted just now
        return
    if memory := await watches.upgrade_memory(database, night.watch):
        changes, known = compare_upgrades(memory.known, result)
        memory = replace(memory, known=known)
    else:
        repro = await stored_repro(database, job.repro_id)
        first_releases = unstated_releases(repro, job.options, from_json(SearchSpace, stored_space))
        changes, memory = [], UpgradeMemory(first_releases=first_releases, known=result)
    await watches.close_night(
        database, job.id, "done", result.summary, changes=changes, upgrade=memory, notify=notify
    )


async def _start(database: Database, watch: Watch, following: float, owner: str | None = None) -> str | None:
    options = replace(_options_of(watch), nightly=True)
    if memory := await watches.upgrade_memory(database, watch.id):
        options = replace(options, from_versions=(*watch.from_versions, *memory.first_releases))
    files = await stored_files(database, watch.repro)
    submission = await asyncio.to_thread(check_submission, files, options)
    options = replace(submission.options, commits=watch.commits)  # which no other matrix takes
    submission = replace(submission, repro_id=watch.repro, folder=watch.folder, options=options)
    new_job = new_job_for(submission, PRIORITY, owner)
    return new_job.job.id if await watches.open_night(database, watch, following, new_job) else None


def _options_of(watch: Watch) -> JobOptions:
    return from_json(
        JobOptions, {"kind": watch.kind, "from_versions": watch.from_versions, **watch.selectors}
    )
