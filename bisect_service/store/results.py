"""Each cell's latest verdict, beside the model's prediction."""

import time
from collections.abc import Sequence

from sqlalchemy import select

from bisect_service.store.database import Database
from bisect_service.store.jobs import Json
from bisect_service.store.tables.work import repros, results
from bisect_service.versions import is_local


async def save(database: Database, repro_id: str, cells: Sequence[Json]) -> None:
    rows = [_row(repro_id, cell) for cell in cells if cell["verdict"] and not _has_local_build(cell)]
    if not rows:
        return
    async with database.writing() as connection:
        # Two jobs of one repro that end together take turns.
        await connection.execute(select(repros.c.id).where(repros.c.id == repro_id).with_for_update())
        judged = results.c.cell_id.in_([row["cell_id"] for row in rows])
        await connection.execute(results.delete().where(results.c.repro_id == repro_id, judged))
        await connection.execute(results.insert(), rows)


def _has_local_build(cell: Json) -> bool:
    return any(map(is_local, (cell["terraform"], *cell["providers"].values())))


def _row(repro_id: str, cell: Json) -> Json:
    predicted = cell["predicted"] or {}
    return {
        "repro_id": repro_id,
        "cell_id": cell["id"],
        "verdict": cell["verdict"],
        "model_revision": predicted.get("revision"),
        "agreement": predicted.get("agreement"),
        "cell": cell,
        "judged_at": time.time(),
    }
