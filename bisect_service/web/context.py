"""What every handler can reach."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from aiohttp import web

from bisect_service.domain.job import Job
from bisect_service.jobs.follow import JobEvents
from bisect_service.jobs.repositories import with_repository
from bisect_service.jobs.start import Releases
from bisect_service.jobs.submit import QueueFull, Submission, submit_all
from bisect_service.settings import Settings
from bisect_service.store.database import Database
from bisect_service.web.batching import Batcher


@dataclass(frozen=True)
class Service:
    """The parts of a running service that handlers use. `wake` tells the workers that there is work."""

    database: Database
    job_events: JobEvents
    wake: Callable[[], None]
    releases: Releases
    settings: Settings | None = None

    @property
    def has_webhook(self) -> bool:
        return bool(self.settings and self.settings.webhook_url)

    @property
    def repositories(self) -> tuple[str, ...]:
        """The components that the operator has listed a repository of. No handler needs its address."""
        return tuple(self.settings.repositories) if self.settings else ()

    async def submit(self, submission: Submission) -> Job:
        """Stores a job and tells the workers. Jobs that arrive together share one transaction."""
        if submission.repro and submission.options.commits:
            with_repository(submission.repro, submission.options, self.repositories)
        job = await self._intake(submission)
        if job is None:
            raise QueueFull
        return job

    @cached_property
    def _intake(self) -> Batcher[Submission, Job | None]:
        async def commit(submissions: list[Submission]) -> list[Job | None]:
            accepted = await submit_all(self.database, submissions)
            self.wake()
            return accepted

        return Batcher(commit)


@dataclass(frozen=True)
class Caller:
    """Who a request is from."""

    only_public: bool
    token_id: str | None = None


SERVICE = web.AppKey("service", Service)
CALLER = web.RequestKey("caller", Caller)


@dataclass(frozen=True)
class Call:
    """One request, as a handler gets it."""

    request: web.Request
    body: bytes = b""

    @property
    def service(self) -> Service:
        return self.request.app[SERVICE]

    @property
    def database(self) -> Database:
        return self.service.database

    @property
    def only_public(self) -> bool:
        """Whether the caller may see only public repros, and not everything."""
        return self.request[CALLER].only_public

    @property
    def base_url(self) -> str:
        """The service's address, for links that are read elsewhere."""
        settings = self.service.settings
        if settings and settings.public_url:
            return settings.public_url
        return f"{self.request.scheme}://{self.request.host}"

    @property
    def id(self) -> str:
        """The path's {id}."""
        return self.request.match_info["id"]
