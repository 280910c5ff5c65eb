"""Publishing a repro, and keeping secrets out of what is public."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from msgspec import UNSET

from bisect_service.domain.documents import to_json
from bisect_service.domain.errors import InputError
from bisect_service.domain.job import Job
from bisect_service.domain.repros import ListedFile, Preview, ReportedLeak
from bisect_service.domain.results import NewRepro, TriageResult
from bisect_service.jobs.stored import output_of
from bisect_service.repro.secrets.exposure import files_as_stored, leaks_in_documents, leaks_in_files
from bisect_service.repro.secrets.leaks import Leak
from bisect_service.store import publishing, repros, results
from bisect_service.store.database import Database
from bisect_service.store.example_ids import example_ids

MAX_NAMED_LEAKS = 20


async def preview(database: Database, repro_id: str) -> Preview:
    """What would go out if the repro were public. With leaks it quotes nothing, as that could be one."""
    files = await _stored_files(database, repro_id)
    leaks = await _Search(database, repro_id).leaks()
    cells = await results.cells_of(database, repro_id)
    jobs = await publishing.jobs_of(database, repro_id)
    headlines = sorted({cell.headline for cell in cells if cell.headline})
    return Preview(
        repro=repro_id,
        files=[ListedFile(path=path, size=len(data)) for path, data in files.items()],
        runs=len(await publishing.faults_by_run(database, repro_id)),
        headlines=[] if leaks else headlines,
        jobs=[replace(job, summary=None) for job in jobs] if leaks else jobs,
        nights=await publishing.count_nights(database, repro_id),
        leaks=_reported(leaks),
    )


async def publish(database: Database, repro_id: str) -> None:
    """Makes a repro public, unless something in it looks like a secret."""
    refuse_leaks((await preview(database, repro_id)).leaks)
    await repros.set_public(database, repro_id, True)


async def public_part(database: Database, job: Job) -> Job:
    """A public repro's job, without its folder or the files of a reduced repro that is not public itself."""
    job = replace(job, folder=None)
    result = job.result
    if isinstance(result, TriageResult):
        public = [each for each in result.same_failure if await repros.get(database, each, only_public=True)]
        result = replace(result, same_failure=public)
        job = replace(job, result=result)
    if not isinstance(result, NewRepro) or await repros.get(database, result.repro, only_public=True):
        return job
    return replace(job, result=replace(result, files=UNSET, binary_files=UNSET, links=UNSET))


def refuse_leaks(leaks: Sequence[ReportedLeak]) -> None:
    if leaks:
        raise InputError(
            f"the repro was not published, since this looks like a secret:\n{describe_leaks(leaks)}\n"
            "Take it out of the files, run the repro again, and publish the new one."
        )


def describe_leaks(leaks: Sequence[ReportedLeak]) -> str:
    lines = [f"  {leak.place}: {leak.kind}" for leak in leaks[:MAX_NAMED_LEAKS]]
    if len(leaks) > MAX_NAMED_LEAKS:
        lines.append(f"  and {len(leaks) - MAX_NAMED_LEAKS} more")
    return "\n".join(lines)


def _reported(leaks: Sequence[Leak]) -> list[ReportedLeak]:
    return [ReportedLeak(place=str(leak.place), kind=leak.kind) for leak in leaks]


class Screen:
    """Unpublishes each public repro that holds a secret, such as one that a later run printed."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._searches: dict[str, _Search] = {}

    async def sweep(self) -> dict[str, list[ReportedLeak]]:
        """The leaks of each repro that it unpublished. It skips a repro that is as it last found it."""
        stamps = await publishing.stamps(self._database)
        self._searches = {
            repro_id: self._searches.get(repro_id) or _Search(self._database, repro_id) for repro_id in stamps
        }
        unpublished = {}
        for repro_id, search in self._searches.items():
            if search.clean_at == stamps[repro_id]:
                continue
            if leaks := await search.leaks():
                await repros.set_public(self._database, repro_id, False)
                unpublished[repro_id] = _reported(leaks)
            else:
                search.clean_at = stamps[repro_id]
        return unpublished


@dataclass
class _Search:
    """A search of one repro for secrets. Files and runs never change, so those found clean are read once."""

    database: Database
    repro_id: str
    clean_at: publishing.Stamp | None = None
    has_clean_files: bool = False
    clean_runs: set[int] = field(default_factory=set)

    async def leaks(self) -> list[Leak]:
        return [*await self._in_files(), *await self._in_runs(), *await self._in_results()]

    async def _in_files(self) -> list[Leak]:
        # An example's files are public anyway, and some give a made-up value to a sensitive variable.
        if self.has_clean_files or self.repro_id in example_ids():
            return []
        archive = await repros.archive_of(self.database, self.repro_id)
        if archive is None:
            return []
        leaks = await asyncio.to_thread(lambda: leaks_in_files(files_as_stored(archive)))
        self.has_clean_files = not leaks
        return leaks

    async def _in_runs(self) -> list[Leak]:
        leaks = []
        for run_id, fault in (await publishing.faults_by_run(self.database, self.repro_id)).items():
            if run_id in self.clean_runs:
                continue
            output = to_json(await output_of(self.database, run_id))
            printed = {f"the output of run {run_id}": [fault, output]}
            if found := await asyncio.to_thread(leaks_in_documents, printed):
                leaks += found
            else:
                self.clean_runs.add(run_id)
        return leaks

    async def _in_results(self) -> list[Leak]:
        documents = await publishing.documents_of(self.database, self.repro_id)
        return await asyncio.to_thread(leaks_in_documents, documents)


async def _stored_files(database: Database, repro_id: str) -> dict[str, bytes]:
    archive = await repros.archive_of(database, repro_id)
    if archive is None:
        raise InputError(f"there is no repro {repro_id!r}")
    return await asyncio.to_thread(files_as_stored, archive)
