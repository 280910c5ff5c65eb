"""Watches and their nights: /api/v1/watches, /api/v1/nights and the feed."""

from dataclasses import replace

from aiohttp import web
from pydantic import ConfigDict, Field, TypeAdapter
from pydantic.dataclasses import dataclass

from bisect_service.domain.options import Options
from bisect_service.domain.watches import Night, Watch, WatchKind
from bisect_service.jobs import watching
from bisect_service.jobs.watching import DEFAULT_SCHEDULE
from bisect_service.report.feed import as_atom
from bisect_service.store import watches
from bisect_service.store.paging import First
from bisect_service.web.bodies import MAX_UPLOAD_BYTES
from bisect_service.web.context import Call
from bisect_service.web.lookups import repro_filter
from bisect_service.web.paging import Id, Page, Paging, page_of
from bisect_service.web.routing import Access, Routes
from bisect_service.web.submissions import FolderName, read_request, submission_of

routes = Routes()
WATCHES = "/api/v1/watches"
NIGHTS = "/api/v1/nights"
_NO_SUCH_WATCH = "there is no such watch"
_MAX_FEED_ENTRIES = 100


@dataclass(frozen=True, config=ConfigDict(extra="forbid"))
class WatchOptions:
    """What a watch runs, and when."""

    kind: WatchKind = "matrix"
    """The kind of job that each night runs. An upgrade goes to the newest releases, and takes no selector."""
    from_versions: tuple[str, ...] | str = ()
    """For an upgrade: the old releases, each as NAME=VERSION. Any other starts as the repro says."""
    provider: str | None = None
    """The provider's releases to run, as for a matrix. With no selector at all, every release."""
    terraform: str | None = None
    """The releases of Terraform or OpenTofu to run."""
    kubernetes: str | None = None
    """The releases of Kubernetes to run."""
    target: str | None = None
    """The provider that `provider` selects releases of, where the repro has several."""
    commits: bool = False
    """For a matrix: also try the default branch, in a repository that the operator has listed."""
    schedule: str = Field(default=DEFAULT_SCHEDULE, max_length=200)
    """A cron line, in UTC."""
    folder: FolderName | None = None
    """What the pages, the feed and the webhook call the watch if its repro has no title."""


@dataclass(frozen=True, config=ConfigDict(extra="forbid"))
class WatchRequest(WatchOptions):
    """What to run and when, and exactly one of `files` and `repro`."""

    files: dict[str, str] | None = None
    """The text of each of the repro's files, by its path."""
    links: dict[str, str] | None = None
    """Beside `files`: the target of each symbolic link, by its path."""
    repro: Id | None = None
    """The id of a stored repro."""


class WatchQuery(Paging):
    repro: Id | None = None
    """Only those of the repro with this id. It is required without a token."""


class NightQuery(WatchQuery):
    watch: Id | None = None
    """Only the nights of the watch with this id."""


_REQUEST = TypeAdapter(WatchRequest)
_ACCEPTS = {"application/json": WatchRequest, "multipart/form-data": WatchOptions}


@routes.post(WATCHES, status=201, accepts=_ACCEPTS, max_body_bytes=MAX_UPLOAD_BYTES)
async def add_watch(call: Call) -> Watch:
    """Runs a matrix or an upgrade check on a schedule. The same watch added again is the same watch."""
    asked, uploads = await read_request(call, _REQUEST)
    options = Options(
        asked.kind,
        from_versions=asked.from_versions,
        provider=asked.provider,
        terraform=asked.terraform,
        kubernetes=asked.kubernetes,
        target=asked.target,
    )
    submission = await submission_of(call, options, asked.files, asked.repro, uploads, asked.links)
    submission = replace(submission, folder=asked.folder)
    commits_in = call.service.repositories if asked.commits else None
    return await watching.add_watch(
        call.database, submission, asked.schedule, call.service.releases, commits_in=commits_in
    )


@routes.get(WATCHES, Access.PUBLIC)
async def list_watches(call: Call, query: WatchQuery) -> Page[Watch]:
    """Watches, newest first."""
    repro_id = await repro_filter(call, query.repro)
    found = await watches.listed(call.database, query, repro_id, only_public=call.only_public)
    return page_of(call, found)


@routes.get(f"{WATCHES}/{{id}}", Access.PUBLIC)
async def get_watch(call: Call) -> Watch:
    """A watch."""
    if watch := await watches.get(call.database, call.id, only_public=call.only_public):
        return watch
    raise web.HTTPNotFound(text=_NO_SUCH_WATCH)


@routes.delete(f"{WATCHES}/{{id}}")
async def delete_watch(call: Call) -> None:
    """Removes a watch and its nights, and stops the one under way."""
    if not await watching.remove_watch(call.database, call.id):
        raise web.HTTPNotFound(text=_NO_SUCH_WATCH)


@routes.post(f"{WATCHES}/{{id}}/run", status=202)
async def run_watch(call: Call) -> Night:
    """Starts a night now, unless one is under way, and gives that night."""
    night_id = await watching.run_now(call.database, call.id, call.service.has_webhook)
    call.service.wake()
    return await _night(call, night_id or "", _NO_SUCH_WATCH)


@routes.get(NIGHTS, Access.PUBLIC)
async def list_nights(call: Call, query: NightQuery) -> Page[Night]:
    """Nights, newest first."""
    filters = {"repro_id": await repro_filter(call, query.repro), "watch_id": query.watch}
    found = await watches.list_nights(
        call.database, query, only_public=call.only_public, eventful=False, **filters
    )
    return page_of(call, found)


@routes.get(f"{NIGHTS}/{{id}}")
async def get_night(call: Call) -> Night:
    """A night. Its id is its job's."""
    await watching.close_ended(call.database, call.service.has_webhook)
    return await _night(call, call.id, "there is no such night")


@routes.get("/nightly.atom", Access.PUBLIC, media="application/atom+xml")
async def get_feed(call: Call) -> web.Response:
    """Nights with a change or a failure. Without a token, those of public repros."""
    found = await watches.list_nights(
        call.database, First(_MAX_FEED_ENTRIES), only_public=call.only_public, eventful=True
    )
    if call.only_public and not found.rows:
        raise web.HTTPNotFound
    feed = as_atom(found.rows, call.base_url)
    return web.Response(body=feed, content_type="application/atom+xml")


async def _night(call: Call, night_id: str, otherwise: str) -> Night:
    if night := await watches.night(call.database, night_id):
        return night
    raise web.HTTPNotFound(text=otherwise)
