"""Each cell's verdict from all its runs, beside the model's prediction, and the histories that follow."""

import time
from collections.abc import Callable, Sequence

from sqlalchemy import func, select

from bisect_service.domain.cells import CellResult
from bisect_service.domain.documents import from_json, to_json
from bisect_service.domain.history import Bug, History, Listing
from bisect_service.domain.listings import SearchEntry
from bisect_service.domain.revisions import is_local
from bisect_service.store.database import Database, Row
from bisect_service.store.repros import visible
from bisect_service.store.tables.work import histories, repros, results

_MAX_SAME_FAILURES = 5


async def save(
    database: Database,
    repro_id: str,
    cells: Sequence[CellResult],
    histories_of: Callable[[list[CellResult]], list[Listing]],
) -> None:
    """Stores the cells that have a verdict, and then the histories that follow from all of the repro's."""
    # A local build exists on one machine, so the pages have nothing to say of it.
    shown = [cell for cell in cells if cell.verdict and not any(map(is_local, cell.versions.values()))]
    if not shown:
        return
    own = results.c.repro_id == repro_id
    async with database.writing() as connection:
        # Two jobs of one repro that end together take turns.
        await connection.execute(select(repros.c.id).where(repros.c.id == repro_id).with_for_update())
        await connection.execute(
            results.delete().where(own, results.c.cell_id.in_([cell.id for cell in shown]))
        )
        await connection.execute(results.insert(), [_cell_row(repro_id, cell) for cell in shown])
        every = await connection.scalars(select(results.c.cell).where(own).order_by(results.c.judged_at))
        listings = histories_of(from_json(list[CellResult], list(every)))
        await connection.execute(histories.delete().where(histories.c.repro_id == repro_id))
        await connection.execute(histories.insert(), [_history_row(repro_id, each) for each in listings])


async def cells_of(database: Database, repro_id: str) -> list[CellResult]:
    """A repro's judged cells, in the order in which they were last judged."""
    query = select(results.c.cell).where(results.c.repro_id == repro_id).order_by(results.c.judged_at)
    return [from_json(CellResult, row["cell"]) for row in await database.rows(query)]


async def repros_failing_with(database: Database, signature: str, other_than: str) -> list[str]:
    """The first few repros that have a bad cell with this signature."""
    query = select(results.c.repro_id).where(
        results.c.verdict == "bad",
        results.c.repro_id != other_than,
        results.c.cell["signature"].as_string() == signature,
    )
    rows = await database.rows(query.distinct().order_by(results.c.repro_id).limit(_MAX_SAME_FAILURES))
    return [row["repro_id"] for row in rows]


async def histories_of_repro(database: Database, repro_id: str) -> list[History]:
    rows = await database.rows(select(histories.c.document).where(histories.c.repro_id == repro_id))
    return sorted((from_json(History, row["document"]) for row in rows), key=lambda history: history.rank)


async def histories_along(
    database: Database, component: str, *, only_public: bool, only_bugs: bool = True
) -> list[Bug]:
    """Each repro's history along a component or, with `only_bugs`, those that are its known bugs."""
    query = (
        select(repros.c.id, repros.c.title, histories.c.document)
        .join_from(histories, repros)
        .where(histories.c.component == component, visible(histories.c.repro_id, only_public))
    )
    if only_bugs:
        query = query.where(histories.c.is_bug)
    bugs = []
    for row in await database.rows(query):
        title = row["title"] or row["document"]["headline"] or f"Repro {row['id']}"
        bugs.append(from_json(Bug, row["document"] | {"repro": row["id"], "title": title}))
    return bugs


async def bug_counts(database: Database, *, only_public: bool) -> dict[str, int]:
    """How many known bugs each component has, the most first."""
    query = select(histories.c.component, func.count().label("bugs")).group_by(histories.c.component)
    rows = await database.rows(query.where(histories.c.is_bug, visible(histories.c.repro_id, only_public)))
    rows.sort(key=lambda row: (-row["bugs"], row["component"]))
    return {row["component"]: row["bugs"] for row in rows}


async def searchable(database: Database, *, only_public: bool) -> list[SearchEntry]:
    """Every repro that the search can find, newest first."""
    query = select(repros.c.id, repros.c.title, histories.c.words).join_from(histories, repros)
    query = query.where(histories.c.words != "", visible(histories.c.repro_id, only_public))
    rows = await database.rows(query.order_by(repros.c.created_at.desc()))
    return from_json(list[SearchEntry], rows)


def _cell_row(repro_id: str, cell: CellResult) -> Row:
    return {
        "repro_id": repro_id,
        "cell_id": cell.id,
        "verdict": cell.verdict,
        "model_revision": cell.predicted.revision if cell.predicted else None,
        "agreement": cell.predicted.agreement if cell.predicted else None,
        "cell": to_json(cell),
        "judged_at": time.time(),
    }


def _history_row(repro_id: str, listing: Listing) -> Row:
    return {
        "repro_id": repro_id,
        "component": listing.history.component,
        "is_bug": listing.is_bug,
        "words": listing.words,
        "document": to_json(listing.history),
    }
