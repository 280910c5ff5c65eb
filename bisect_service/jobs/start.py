"""Starting a job: its release lists, and Terraform's own word on its syntax."""

import asyncio
import re
from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Protocol

from bisect_service.domain import versions
from bisect_service.domain.components import OPENTOFU, TERRAFORM, name_of
from bisect_service.domain.documents import to_json
from bisect_service.domain.errors import Fault, InputError, MissingRelease, Place
from bisect_service.domain.experiment import Experiment, Release, Toolset
from bisect_service.domain.job import Job
from bisect_service.domain.options import JobOptions
from bisect_service.domain.results import Result
from bisect_service.domain.transcript import Entry
from bisect_service.importer.releases import with_available_releases
from bisect_service.jobs.repositories import with_repository
from bisect_service.jobs.stored import stored_files, stored_repro
from bisect_service.outcome.parsed_run import parse_run
from bisect_service.planners.registry import KINDS, resolve_releases
from bisect_service.planners.reported_releases import Catalog, components_of, engine_of, other_engine_of
from bisect_service.planners.search_space import SearchSpace
from bisect_service.planners.upgrade_releases import named_in, versions_named
from bisect_service.repro.files.placeholders import refuse_unheld
from bisect_service.repro.load import load_repro
from bisect_service.repro.model import Repro
from bisect_service.store import jobs, runs
from bisect_service.store.database import Database

# From a product, the engine that runs it, and the versions of it that the job needs.
Releases = Callable[[str, str, Sequence[str]], Awaitable[list[Release]]]
_LISTING_SECONDS = 5
_LOCATION = re.compile(r"^\W*on (.+?) line (\d+)", re.MULTILINE)


class JobStartServices(Protocol):
    """What a worker lends to a job that is starting."""

    async def releases(
        self, product: str, engine: str, needed: Sequence[str], afresh: bool
    ) -> list[Release]: ...
    def is_complete(self, product: str, engine: str) -> bool: ...
    def fetch_size(self, release: Release) -> int: ...
    @property
    def slots(self) -> int: ...
    @property
    def repositories(self) -> Collection[str]: ...
    async def parse_errors(self, sources: Mapping[str, bytes], terraform: Release) -> str: ...
    def warm(self, experiment: Experiment, toolset: Toolset) -> None: ...


async def begin(database: Database, job: Job, services: JobStartServices) -> None:
    """Stores a queued job's search space, which makes it a running job."""
    repro = await stored_repro(database, job.repro_id)
    refuse_unheld(repro)
    options, engine = job.options, engine_of(repro)
    catalog, notes = await _list_releases(repro, options, partial(services.releases, afresh=options.nightly))
    if options.draft:
        labels = {name: [release.label for release in line] for name, line in catalog.items()}
        repro = load_repro(with_available_releases(await stored_files(database, job.repro_id), labels)[0])
    search_space = _resolved(repro, options, catalog, [*(job.progress or Result()).notes, *notes])
    searched = [release for line in search_space.axes.values() for release in line]
    repositories = with_repository(repro, options, services.repositories) if options.commits else ()
    search_space = replace(
        search_space,
        complete=tuple(each for each in catalog if services.is_complete(each, engine)),
        fetch_sizes={release.sha256: services.fetch_size(release) for release in searched},
        slots=services.slots,
        repositories=repositories,
        newest=tuple(catalog[name][-1] for name in repositories if options.nightly),
    )
    reported = search_space.candidates[0]
    if KINDS[options.kind].refuses_bad_syntax_itself and not repro.has_doubtful_syntax:
        services.warm(repro.experiment, reported)
    elif not await runs.any_stored(database, repro.experiment.digest):  # else it has been through the check
        services.warm(repro.experiment, reported)
        await _check_syntax(repro, services, reported.terraform, catalog[reported.terraform.product][-1])
    await jobs.begin(database, job.id, to_json(search_space))


async def check_selection(repro: Repro, options: JobOptions, releases: Releases) -> None:
    """Refuses at once what the job would refuse later, if the release lists can be had quickly."""
    with suppress(Fault, TimeoutError):
        catalog, _ = await asyncio.wait_for(_list_releases(repro, options, releases), _LISTING_SECONDS)
        _resolved(repro, options, catalog)


def _resolved(repro: Repro, options: JobOptions, catalog: Catalog, notes: Sequence[str] = ()) -> SearchSpace:
    """The job's search space. An upgrade to a release that the source lacks is refused with the cure."""
    try:
        return resolve_releases(repro, options, catalog, notes)
    except MissingRelease as error:
        if options.kind != "upgrade":
            raise
        raise InputError(
            f"{error}. If that release exists, conda-forge may have skipped it: TFBISECT_SOURCE=both takes "
            "a provider from its registry, and TFBISECT_SOURCE=official takes Terraform from its makers too"
        ) from None


def _needed_versions(repro: Repro, options: JobOptions, product: str) -> list[str]:
    """An upgrade is about its two releases of a provider. Other jobs can run a missing one's neighbours."""
    is_upgraded = options.kind == "upgrade" and product in repro.providers
    return versions_named(repro, options, product) if is_upgraded else []


async def _list_releases(repro: Repro, options: JobOptions, releases: Releases) -> tuple[Catalog, list[str]]:
    """Each product's releases, and a note if the other engine's could not be had.

    A firewall or a mirror may cover only one of Terraform and OpenTofu, so a job rests on the other's
    list only if it names one of its releases.
    """
    engine, other = engine_of(repro), other_engine_of(repro)
    is_needed = _names_other_engine(repro, options)
    needed = [product for product in components_of(repro) if product != other or is_needed]
    comparing = None
    if KINDS[options.kind].compares_engines and not is_needed:
        comparing = asyncio.ensure_future(_listed_if_possible(releases(other, engine, ())))
    try:
        lists = await asyncio.gather(
            *(releases(each, engine, _needed_versions(repro, options, each)) for each in needed)
        )
        catalog: dict[str, list[Release]] = {other: [], **dict(zip(needed, lists, strict=True))}
        if comparing is None:
            return catalog, []
        await asyncio.wait([comparing], timeout=_LISTING_SECONDS)
        if comparing.done() and (listed := comparing.result()) is not None:
            return catalog | {other: listed}, []
        return catalog, [f"The releases of {name_of(other)} could not be listed, so it was not compared."]
    finally:
        if comparing:
            comparing.cancel()


def _names_other_engine(repro: Repro, options: JobOptions) -> bool:
    """Whether a selector or a pinned step names OpenTofu where Terraform is reported, or the reverse."""
    named = [pin.version.text for pin in repro.pins if pin.component == TERRAFORM]
    named += [said.text for name, said in repro.good.items() if name == TERRAFORM]
    named += filter(str.strip, (options.terraform or "").split(","))
    for given in (options.from_versions, options.to_versions):
        named += [text for name, text in named_in(repro, given).items() if name == TERRAFORM]
    return any(versions.is_opentofu(text) != (engine_of(repro) == OPENTOFU) for text in named)


async def _listed_if_possible(listing: Awaitable[list[Release]]) -> list[Release] | None:
    try:
        return await listing
    except Fault:
        return None


async def _check_syntax(repro: Repro, services: JobStartServices, reported: Release, newest: Release) -> None:
    """Raises InputError for a file that does not parse.

    Syntax that only some releases refuse, or whose refusal is the symptom, is for the search.
    """
    output = ""
    for terraform in dict.fromkeys([reported, newest]):
        output = await services.parse_errors(repro.sources, terraform)
        if not output or parse_run([Entry(0, "fmt", 1, output)], repro.symptom, ()).sightings:
            return
    where = _LOCATION.search(output)
    place = Place(where[1], int(where[2])) if where else None
    raise InputError(f"syntax error\n\n{output.strip()}", place)
