"""The pages as a folder that any file host can serve."""

import json
import shutil
from collections.abc import AsyncIterator
from pathlib import Path
from urllib.parse import unquote

from bisect_service.pages.links import Links
from bisect_service.pages.site import Site
from bisect_service.store import browsing, jobs, repros, results
from bisect_service.store.database import Database
from bisect_service.store.paging import First

STATIC = Path(__file__).with_name("static")
_TOP = Links(live=False, root="")
_ALL = First(2**30)


async def export(database: Database, folder: Path, only_public: bool) -> int:
    """Returns how many files were written."""
    shutil.copytree(STATIC, folder / "static", dirs_exist_ok=True)
    count = 0
    async for address, content in _files(database, only_public):
        path = folder / unquote(address)
        if content is not None and path.resolve().is_relative_to(folder.resolve()):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content.encode() if isinstance(content, str) else content)
            count += 1
    return count


async def _files(database: Database, only_public: bool) -> AsyncIterator[tuple[str, str | bytes | None]]:
    def site(address: str) -> Site:
        return Site(database, Links(live=False, root="../" * address.count("/")), only_public)

    yield (at := _TOP.page()), await site(at).home()
    yield (at := _TOP.page("nightly")), await site(at).nightly()
    yield (at := _TOP.page("model")), await site(at).model()
    for row in (await browsing.list_jobs(database, _ALL, only_public=only_public, state="done")).rows:
        if job := await jobs.get(database, row["id"]):
            yield (at := _TOP.page("jobs", job.id)), await site(at).job(job)
    for repro_id in (
        row["id"] for row in (await repros.listed(database, _ALL, public=only_public or None)).rows
    ):
        yield (at := _TOP.repro(repro_id)), await site(at).repro(repro_id)
        yield f"repros/{repro_id}/badge.svg", await site(at).badge(repro_id)
        yield _TOP.archive(repro_id), await repros.archive_of(database, repro_id)
        cells = await results.cells_of(database, repro_id)
        for cell in cells:
            yield (at := _TOP.cell(repro_id, cell["id"])), await site(at).cell(repro_id, cell["id"], cells)
    for component in await results.bug_counts(database, only_public=only_public):
        if compat := await site("").compat(component):
            yield (at := _TOP.compat(component)), site(at).compat_page(compat)
            yield _TOP.data(component, "json"), json.dumps(compat.as_json())
            yield _TOP.data(component, "csv"), compat.as_csv()
            for release in compat.releases[:-1]:
                upgrade = compat.upgrade(release, compat.releases[-1])
                yield (at := _TOP.compat(component, f"from-{release}")), site(at).compat_page(compat, upgrade)
