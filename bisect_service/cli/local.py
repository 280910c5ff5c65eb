"""A job done in this process, by the same store and workers as the service's."""

from collections.abc import Mapping, Sequence
from contextlib import aclosing
from dataclasses import asdict, replace
from pathlib import Path

from bisect_service.cli.progress import Progress
from bisect_service.errors import InputError
from bisect_service.experiment import LOCAL_VERSION, OPENTOFU, TERRAFORM
from bisect_service.jobs.follow import Doorbell, job_json
from bisect_service.jobs.submit import Submission, cancel, check_submission, submit
from bisect_service.jobs.survey import axes_of
from bisect_service.options import Axis, JobOptions, Options
from bisect_service.repro.model import Files
from bisect_service.settings import Settings
from bisect_service.store.database import Database
from bisect_service.store.jobs import ACTIVE, Json
from workers.actors import Crew
from workers.toolchains.cache import Toolchains

_PROVIDER_PROGRAM = "terraform-provider-"


async def do_locally(
    files: Files, notes: Sequence[str], options: Options, progress: Progress, binaries: Mapping[Axis, Path]
) -> Json:
    submission = check_submission(files, options, notes)
    if binaries:
        submission = await _with_builds(submission, binaries, Toolchains(Settings.from_environment()))
    return await submit_locally(submission, progress)


async def submit_locally(submission: Submission, progress: Progress) -> Json:
    async with Database(Settings.from_environment().database_url) as database:
        return await see_through(database, (await submit(database, submission)).id, progress)


async def see_through(database: Database, job_id: str, progress: Progress) -> Json:
    """Works on this job alone until it ends, and cancels it if stopped sooner."""
    doorbell, job = Doorbell(), None
    try:
        async with (
            Crew(
                Settings.from_environment(),
                on_change=doorbell.ring,
                on_fetch=progress.fetching,
                only_job=job_id,
            ),
            aclosing(doorbell.follow(database, job_id)) as changes,
        ):
            async for job in changes:
                progress.update(job.progress)
    finally:
        if job is None or job.state in ACTIVE:
            await cancel(database, job_id)
    if job is None:
        raise InputError("the job was deleted")
    return job_json(job)


async def _with_builds(
    submission: Submission, binaries: Mapping[Axis, Path], toolchains: Toolchains
) -> Submission:
    repro = submission.repro
    assert repro
    options = JobOptions(**vars(submission.options), builds={axis: {} for axis in binaries})
    named = binaries.get("provider", Path()).name.partition("_")[0]
    if named.startswith(_PROVIDER_PROGRAM):
        options = replace(options, target=options.target or named.removeprefix(_PROVIDER_PROGRAM))
    axes, target = axes_of(repro, options)
    if unused := binaries.keys() - axes:
        raise InputError(f"--{min(unused)}-binary needs --axis {min(unused)}")
    for axis, path in binaries.items():
        product = str(target) if axis == "provider" else OPENTOFU if "tofu" in path.name else TERRAFORM
        options.builds[axis] = asdict(await toolchains.adopt(path, product, LOCAL_VERSION))
    return replace(submission, options=options)
