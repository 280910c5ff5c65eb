"""What errands brought back."""

from dataclasses import dataclass

from sqlalchemy import or_, select

from bisect_service.store.database import Database
from bisect_service.store.jobs import Json
from bisect_service.store.runs import decode
from bisect_service.store.tables.work import findings


@dataclass(frozen=True)
class Finding:
    document: Json | None
    faults: tuple[str, ...]  # of this job's attempts


async def look_up(database: Database, job_id: str, cell_id: str, errand: str) -> Finding:
    """A document serves every job. A fault is held only against the job that met it."""
    query = (
        select(findings.c.document, findings.c.fault)
        .where(findings.c.cell_id == cell_id, findings.c.errand == errand)
        .where(or_(findings.c.fault.is_(None), findings.c.job_id == job_id))
        .order_by(findings.c.id)
    )
    async with database.reading() as connection:
        rows = (await connection.execute(query)).all()
    document = next((decode(row.document) for row in rows if row.fault is None), None)
    return Finding(document, tuple(row.fault for row in rows if row.fault is not None))
