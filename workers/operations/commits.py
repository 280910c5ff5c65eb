"""The operations of a search among commits."""

from bisect_service.commits.suspects import Clues
from bisect_service.domain.operations import BuildCommit, FindRelease, ListCommits
from bisect_service.domain.source import BuildOutcome, Chain
from bisect_service.repro.files.paths import CONFIG_SUFFIXES
from bisect_service.store import runs
from workers.operations.work import OperationWork
from workers.source.chains import list_chain
from workers.source.go import DoesNotBuild
from workers.source.repositories import open_repository, place_of


async def list_commits(order: ListCommits, work: OperationWork) -> Chain:
    failure = ""
    if order.failing_run is not None:
        failure = (await runs.transcript_of(work.database, order.failing_run))[-1].output
    sources = (data for path, data in work.repro.experiment.files.items() if path.endswith(CONFIG_SUFFIXES))
    clues = Clues.of(failure, b"\n".join(sources).decode(errors="replace"))
    async with open_repository(
        place_of(order.component, work.toolchains), work.toolchains, fetch=True
    ) as repository:
        return await list_chain(repository, order.older, order.newer, clues)


async def find_release(order: FindRelease, work: OperationWork) -> str | None:
    async with open_repository(
        place_of(order.component, work.toolchains), work.toolchains, fetch=True
    ) as repository:
        return await repository.first_release_with(order.commit)


async def build_commit(order: BuildCommit, work: OperationWork) -> BuildOutcome:
    try:
        await work.runner.build(order.release)
    except DoesNotBuild as error:
        return BuildOutcome(str(error))
    return BuildOutcome()
