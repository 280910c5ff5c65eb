"""From a command's arguments to a job that this process does."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from bisect_service.cli.local import submit_locally
from bisect_service.cli.progress import Progress
from bisect_service.cli.secrets_key import secrets_key
from bisect_service.domain.components import OPENTOFU, TERRAFORM
from bisect_service.domain.errors import InputError
from bisect_service.domain.experiment import Release
from bisect_service.domain.job import Job
from bisect_service.domain.options import Axis, Options
from bisect_service.domain.revisions import LOCAL_VERSION
from bisect_service.jobs.stored import held
from bisect_service.jobs.submit import Submission, check_submission
from bisect_service.planners.registry import KINDS
from bisect_service.planners.reported_releases import engine_of
from bisect_service.repro.files.accept import Accepted
from bisect_service.repro.secrets.holding import Holding
from bisect_service.settings import Settings
from workers.toolchains.cache import Toolchains

_PROVIDER_PROGRAM = "terraform-provider-"


async def do_locally(
    accepted: Accepted,
    options: Options,
    progress: Progress,
    binaries: Mapping[Axis, Path],
    folder: str | None,
    repositories: Sequence[str] = (),
) -> Job:
    """Does a repro's job in this process, with its real values. `repositories` are those of --git."""
    submission = check_submission(accepted.files, options, accepted.notes)
    holding = Holding(accepted, lambda: secrets_key(Settings.from_environment().home))
    with held(submission.repro_id, holding) as with_real_values:
        submission = replace(submission, repro=with_real_values, folder=folder)
        settings = Settings.from_environment()
        if repositories:
            from bisect_service.cli.source_option import with_repositories

            components = [engine_of(with_real_values), *with_real_values.providers]
            settings = await with_repositories(settings, repositories, components, progress)
        toolchains = Toolchains(settings)  # holds the local builds until the job ends
        try:
            if binaries:
                submission = await _with_builds(submission, binaries, toolchains)
            return await submit_locally(submission, progress, settings)
        finally:
            await toolchains.close()


async def _with_builds(
    submission: Submission, binaries: Mapping[Axis, Path], toolchains: Toolchains
) -> Submission:
    """Copies local builds into the cache, and adds them to the job as releases."""
    repro, options = submission.repro, submission.options
    assert repro
    program = binaries.get("provider", Path()).name.partition("_")[0]
    if program.startswith(_PROVIDER_PROGRAM) and options.target is None:
        options = replace(options, target=program.removeprefix(_PROVIDER_PROGRAM))
    # Which component a provider's build is of follows from the axes, which need only know that there is one.
    unnamed = dict.fromkeys(binaries, Release("", LOCAL_VERSION, sha256="", url=""))
    varied = KINDS[options.kind].varies(repro, replace(options, builds=unnamed))
    if unused := binaries.keys() - varied.axes:
        raise InputError(f"--{min(unused)}-binary needs --axis {min(unused)}")
    builds = {}
    for axis, path in binaries.items():
        engine = OPENTOFU if "tofu" in path.name else TERRAFORM
        builds[axis] = await toolchains.adopt(
            path, str(varied.target) if axis == "provider" else engine, LOCAL_VERSION
        )
    return replace(submission, options=replace(options, builds=builds))
