"""Finished runs and how they read."""

import json
import zlib
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

from sqlalchemy import and_, exists, false, or_, select

from bisect_service.experiment import Mode
from bisect_service.outcome.reading import Reading
from bisect_service.store.database import Database
from bisect_service.store.tables.work import cells, readings, runs
from bisect_service.transcript import Entry, Transcript


@dataclass(frozen=True)
class Run:
    id: int
    cell_id: str
    job_id: str | None
    mode: Mode
    fault: str | None
    reading: Reading | None  # None for a fault, and until someone has read it through this lens


def encode(document: object) -> bytes:
    return zlib.compress(json.dumps(document, default=asdict).encode())


def decode(data: bytes) -> Any:
    return json.loads(zlib.decompress(data))


async def transcript_of(database: Database, run_id: int) -> Transcript:
    async with database.reading() as connection:
        data = await connection.scalar(select(runs.c.transcript).where(runs.c.id == run_id))
    entries = decode(data) if data else []
    return tuple(Entry(**{**entry, "drift": tuple(entry["drift"])}) for entry in entries)


async def any_stored(database: Database, experiment: str) -> bool:
    stored = exists().where(runs.c.cell_id == cells.c.id, cells.c.experiment == experiment, runs.c.reusable)
    async with database.reading() as connection:
        return bool(await connection.scalar(select(stored)))


async def usable_by(database: Database, job_id: str, experiment: str, lens: str, *, reuse: bool) -> list[Run]:
    """The job's own runs and, with `reuse`, those of other jobs. Oldest first."""
    query = (
        select(runs.c.id, runs.c.cell_id, runs.c.job_id, runs.c.mode, runs.c.fault, readings.c.reading)
        .join_from(cells, runs)
        .outerjoin(readings, and_(readings.c.run_id == runs.c.id, readings.c.lens == lens))
        .where(cells.c.experiment == experiment)
        .where(or_(runs.c.job_id == job_id, runs.c.reusable if reuse else false()))
        .order_by(runs.c.id)
    )
    async with database.reading() as connection:
        return [
            Run(run_id, cell_id, cause, Mode(mode), fault, reading and Reading.from_json(reading))
            for run_id, cell_id, cause, mode, fault, reading in await connection.execute(query)
        ]


async def save_readings(database: Database, lens: str, by_run: Mapping[int, Reading]) -> None:
    rows = [{"run_id": run_id, "lens": lens, "reading": asdict(read)} for run_id, read in by_run.items()]
    async with database.writing() as connection:
        await connection.execute(database.insert_new(readings), rows)
