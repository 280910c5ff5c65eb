"""Watches in this machine's database, or in a service's."""

from dataclasses import dataclass, replace

from bisect_service.cli.interrupts import run_interruptibly
from bisect_service.cli.progress import Progress
from bisect_service.cli.remote import Client, call_once, form_of
from bisect_service.cli.shared import on_database
from bisect_service.domain.documents import from_json
from bisect_service.domain.errors import InputError
from bisect_service.domain.options import Options
from bisect_service.domain.watches import Night, Watch
from bisect_service.jobs import watching
from bisect_service.jobs.submit import check_submission
from bisect_service.repro.model import Files
from bisect_service.settings import Settings
from bisect_service.store import owners, watches
from bisect_service.store.database import Database
from bisect_service.store.paging import EVERYTHING
from workers.toolchains.cache import Toolchains

_NO_SUCH_WATCH = "there is no such watch; see `tfbisect nightly list`"
_WATCHES = "/api/v1/watches"


class LocalWatches:
    """The watches in this machine's database."""

    def add(self, files: Files, options: Options, schedule: str, folder: str | None, commits: bool) -> Watch:
        submission = replace(check_submission(files, options), folder=folder)
        settings = Settings.from_environment()
        releases, commits_in = Toolchains(settings).releases, settings.repositories if commits else None
        return on_database(
            lambda database: watching.add_watch(
                database, submission, schedule, releases, commits_in=commits_in
            )
        )

    def listed(self) -> list[Watch]:
        found = on_database(lambda database: watches.listed(database, EVERYTHING, None, only_public=False))
        return found.rows

    def remove(self, watch_id: str) -> None:
        if not on_database(lambda database: watching.remove_watch(database, watch_id)):
            raise InputError(_NO_SUCH_WATCH)

    def run(self, watch_id: str, progress: Progress) -> Night:
        from bisect_service.cli.local import run_until_done, wait_for_other_command
        from workers.queue.periodic import call_webhook

        settings = Settings.from_environment()
        notify = settings.webhook_url is not None

        async def one_night(database: Database) -> Night:
            async with owners.new_owner(database) as owner:
                if night_id := await watching.run_now(database, watch_id, notify, owner):
                    await wait_for_other_command(database, night_id, owner)
                    await run_until_done(database, night_id, progress)
            if night_id:
                await watching.close_ended(database, notify)
                await call_webhook(database, settings)
                if night := await watches.night(database, night_id):
                    return night
            raise InputError(_NO_SUCH_WATCH)

        return on_database(one_night)


@dataclass(frozen=True)
class RemoteWatches:
    """The watches at a service."""

    server: str

    def add(self, files: Files, options: Options, schedule: str, folder: str | None, commits: bool) -> Watch:
        runs = {"kind": options.kind, "from_versions": options.from_versions, "target": options.target}
        others = {"commits": commits, "schedule": schedule, "folder": folder}
        form = form_of(files, {**runs, **options.selectors, **others})
        return from_json(Watch, call_once(self.server, "POST", _WATCHES, data=form))

    def listed(self) -> list[Watch]:
        pages = [call_once(self.server, "GET", f"{_WATCHES}?limit=500")]
        while following := pages[-1]["next"]:
            pages.append(call_once(self.server, "GET", following))
        return [from_json(Watch, watch) for page in pages for watch in page["items"]]

    def remove(self, watch_id: str) -> None:
        call_once(self.server, "DELETE", f"{_WATCHES}/{watch_id}")

    def run(self, watch_id: str, progress: Progress) -> Night:
        async def one_night() -> Night:
            async with Client(self.server) as client:
                night = await client.call("POST", f"{_WATCHES}/{watch_id}/run")
                await client.follow(night["id"], progress)
                return from_json(Night, await client.call("GET", f"/api/v1/nights/{night['id']}"))

        return run_interruptibly(one_night())


Watches = LocalWatches | RemoteWatches
