"""Each page's data, read from the store and handed to its template."""

import asyncio
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from bisect_service.domain.cells import CellResult
from bisect_service.domain.components import KUBERNETES_PROVIDER, component, name_of
from bisect_service.domain.experiment import Link
from bisect_service.domain.history import History, UpgradeCheck
from bisect_service.domain.job import RESULT_TYPES, Job
from bisect_service.domain.listings import ListedCell, ListedJob, ListedRun
from bisect_service.domain.results import BisectResult, MatrixResult, Result, TriageResult
from bisect_service.domain.revisions import is_local, revision
from bisect_service.domain.transcript import Entry
from bisect_service.domain.watches import Night
from bisect_service.jobs.publishing import public_part
from bisect_service.jobs.stored import output_of, stored_files
from bisect_service.outcome.parsed_run import ParsedRun, parse_run
from bisect_service.outcome.text import counted, flatten
from bisect_service.pages import views
from bisect_service.pages.job_words import JobRow, job_heading, job_row
from bisect_service.pages.links import Links
from bisect_service.report import advice, emulator, predictions, ranges, summary, upgrades
from bisect_service.report.bisection import provisional_lines
from bisect_service.report.branches import branch_report
from bisect_service.report.commits import EdgeReport, edge_reports
from bisect_service.report.compat import Compat
from bisect_service.report.markdown import as_markdown, compare_url
from bisect_service.store import answers, listings, repros, results, runs, watches
from bisect_service.store.database import Database
from bisect_service.store.jobs import get as stored_job
from bisect_service.store.paging import EVERYTHING, First

POLICY = (
    "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; connect-src 'self';"
    " form-action 'self'; base-uri 'none'"
)
_MAX_LISTED = 30
_MAX_NIGHTS = 200
_MAX_WATCHES = 500
_MAX_MODEL_CELLS = 200
_MAX_QUERY_CHARACTERS = 20_000
_MAX_SHOWN_FILE_BYTES = 200_000
# The template under results/ that shows each kind of answer. Progress may be of another kind than its job.
_RESULT_TEMPLATES: dict[type[Result], str] = {result: kind for kind, result in RESULT_TYPES.items()}


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("bisect_service.pages"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    helpers = (
        advice.pin_snippet,
        compare_url,
        emulator.calls_at_edges,
        counted,
        is_local,
        job_heading,
        name_of,
        predictions.predicted_ranges,
        provisional_lines,
        branch_report,
        edge_reports,
        ranges.describe,
        ranges.ranges_of_axis,
        ranges.ranges_of_matrix,
        ranges.versions_of,
        summary.remarks,
        upgrades.how_long_it_lasts,
        upgrades.moves_in_words,
        upgrades.what_happens,
        upgrades.where_it_begins,
        views.marks_of_axis,
        views.stretches,
    )
    environment.globals |= {helper.__name__: helper for helper in helpers} | {
        "policy": POLICY,
        "no_clearance": emulator.NO_CLEARANCE,
    }
    environment.filters["moment"] = lambda seconds: (
        f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%d %H:%M} UTC"
    )
    return environment


@dataclass(frozen=True)
class _ShownRun:
    """A run on its cell's page."""

    listed: ListedRun
    parsed: ParsedRun | None  # None if a fault prevented the run


@dataclass(frozen=True)
class Site:
    """Renders the pages for one viewer. A method returns None if there is nothing that the viewer may see."""

    database: Database
    links: Links = field(default_factory=Links)
    only_public: bool = False
    signed_in: bool = False
    repositories: tuple[str, ...] = ()  # the components whose commits a job may ask for

    def render(self, template: str, **data: Any) -> str:
        viewer = {
            "links": self.links,
            "can_write": self.links.live and not self.only_public,
            "signed_in": self.signed_in,
            "repositories": self.repositories,
        }
        return _environment().get_template(template).render(viewer | data)

    async def home(self, query: str = "", **form: Any) -> str:
        """The front page. `form` has the examples to offer, and what was typed into a refused form."""
        database = self.database
        wanted = flatten(query[:_MAX_QUERY_CHARACTERS]).lower()
        # A static page holds every repro's words, and its script searches them.
        is_needed = wanted or not self.links.live
        searched = await results.searchable(database, only_public=self.only_public) if is_needed else []
        found = await asyncio.to_thread(
            lambda: [each for each in searched if views.matches(each.words, wanted)]
        )
        window = First(_MAX_LISTED) if self.links.live else EVERYTHING
        recent = await listings.list_jobs(database, window, only_public=self.only_public)
        return self.render(
            "home.html",
            query=query,
            found=found[:_MAX_LISTED] if self.links.live else searched,
            jobs=await self._job_rows(recent.rows),
            bugs=await results.bug_counts(database, only_public=self.only_public),
            **{
                "examples": {},
                "problem": None,
                "pasted": "",
                "spec": "",
                "old": "",
                "new": "",
                "commits": False,
            }
            | form,
        )

    async def job(self, job: Job) -> str:
        job = await public_part(self.database, job) if self.only_public else job
        repro = await repros.get(self.database, job.repro_id, only_public=False)
        markdown = as_markdown(job.result) if job.result else None
        shown = job.result or job.progress or Result()
        part = f"results/{_RESULT_TEMPLATES.get(type(shown), 'nothing')}.html"
        return self.render("job.html", job=job, repro=repro, shown=shown, part=part, markdown=markdown)

    async def repro(
        self, repro_id: str, problem: str | None = None, edits: dict[str, str] | None = None
    ) -> str | None:
        """A repro's page. `problem` is why its files were refused, with the `edits` that were typed."""
        database = self.database
        if (repro := await repros.get(database, repro_id, only_public=self.only_public)) is None:
            return None
        histories = await results.histories_of_repro(database, repro_id)
        cells = await results.cells_of(database, repro_id)
        files = await stored_files(database, repro_id)
        jobs = await listings.list_jobs(
            database, First(_MAX_LISTED), only_public=self.only_public, repro_id=repro_id
        )
        watching = await watches.listed(database, First(_MAX_LISTED), repro_id, only_public=self.only_public)
        reported = histories[0].reported if histories else {}
        rows = await self._job_rows(jobs.rows)
        sentence = advice.standing(await self._leading(repro_id)).sentence
        if not histories:  # an upgrade check leaves none
            sentence = next((row.answer for row in rows if row.job.state == "done"), sentence)
        return self.render(
            "repro.html",
            repro=repro,
            sentence=sentence,
            histories=histories,
            heat_maps=views.heat_maps(cells, _provider(histories), reported),
            files={path: _text_of(data) for path, data in files.items()} | (edits or {}),
            targets={path: data.target for path, data in files.items() if isinstance(data, Link)},
            jobs=rows,
            commits=await self._commits(jobs.rows),
            watches=watching.rows,
            problem=problem,
        )

    async def badge(self, repro_id: str) -> str | None:
        if await repros.get(self.database, repro_id, only_public=self.only_public) is None:
            return None
        history = await self._leading(repro_id)
        _, message, verdict = advice.standing(history)
        return self.render(
            "badge.svg",
            label=name_of(history.component) if history else "tfbisect",
            message=message,
            verdict=verdict,
        )

    async def cell(self, repro_id: str, cell_id: str, cells: list[CellResult] | None = None) -> str | None:
        """A cell's page. `cells` are all of the repro's, where the caller has them already."""
        database = self.database
        repro = await repros.get(database, repro_id, only_public=self.only_public)
        cells = cells or await results.cells_of(database, repro_id)
        cell = next((each for each in cells if each.id == cell_id), None)
        if repro is None or cell is None:
            return None
        shown_runs, output = await self._runs(cell)
        good = views.nearest_good(cell, cells)
        difference = []
        if good:
            _, good_output = await self._runs(good)
            difference = await asyncio.to_thread(views.difference, good_output, output, cell.step)
        provider = _provider(await results.histories_of_repro(database, repro_id))
        return self.render(
            "cell.html",
            repro=repro,
            cell=cell,
            runs=shown_runs,
            output=views.failure_first(output, cell.step),
            with_calls=[entry for entry in output if entry.calls],
            good=good,
            difference=difference,
            command=views.repeating_command(cell, provider),
        )

    async def compat(self, component: str) -> Compat | None:
        """The known bugs of a component."""
        bugs = await results.histories_along(self.database, component, only_public=self.only_public)
        return Compat(component, bugs) if bugs else None

    def compat_page(
        self, compat: Compat, upgrade: UpgradeCheck | None = None, problem: str | None = None
    ) -> str:
        has_tables = self.links.live or upgrade is None
        grid = views.bug_grid(compat.bugs) if has_tables else None
        return self.render("compat.html", compat=compat, upgrade=upgrade, problem=problem, grid=grid)

    async def nightly(self) -> str:
        """The page of the watches, with the latest nights and the latest that found something, by day."""
        database, only_public = self.database, self.only_public
        window = First(_MAX_NIGHTS)
        eventful = await watches.list_nights(database, window, only_public=only_public, eventful=True)
        latest = await watches.list_nights(database, window, only_public=only_public)
        nights = {night.id: night for night in (*eventful.rows, *latest.rows)}
        days: dict[str, list[Night]] = defaultdict(list)
        for night in nights.values():
            days[f"{datetime.fromtimestamp(night.started_at, UTC):%Y-%m-%d}"].append(night)
        listed = await watches.listed(database, First(_MAX_WATCHES), None, only_public=only_public)
        last_done = {night.watch: night for night in reversed(latest.rows) if night.state == "done"}
        return self.render(
            "nightly.html", days=sorted(days.items(), reverse=True), watches=listed.rows, last_done=last_done
        )

    async def model(self) -> str:
        """The page that compares the model's predictions with real runs."""
        histories = await results.histories_along(
            self.database, KUBERNETES_PROVIDER, only_public=self.only_public, only_bugs=False
        )
        by_release: dict[str, Counter[str]] = defaultdict(Counter)
        for history in histories:
            for release, counts in history.agreement.items():
                by_release[release].update(counts)
        return self.render(
            "model.html",
            by_release={release: by_release[release] for release in sorted(by_release, key=revision)},
            total=sum(by_release.values(), Counter[str]()),
            apart={each: await self._by_headline(each) for each in ("model-wrong", "outside-model")},
        )

    async def _by_headline(self, agreement: str) -> dict[str, list[ListedCell]]:
        """The cells that compare with the model in this way, grouped by their failure."""
        found = await listings.list_cells(
            self.database, First(_MAX_MODEL_CELLS), only_public=self.only_public, agreement=agreement
        )
        grouped: dict[str, list[ListedCell]] = defaultdict(list)
        for cell in found.rows:
            grouped[cell.headline or ""].append(cell)
        return grouped

    async def _job_rows(self, jobs: list[ListedJob]) -> list[JobRow]:
        """The jobs that can be linked to. A static site has pages only for those that are done."""
        linked = [job for job in jobs if self.links.live or job.state == "done"]
        found = await answers.of_jobs(self.database, [job.id for job in linked])
        return [job_row(job, found.get(job.id)) for job in linked]

    async def _commits(self, jobs: list[ListedJob]) -> list[EdgeReport]:
        """What the latest bisect and the latest night that built commits say of them."""
        latest = {job.kind: job for job in reversed(jobs) if job.options.commits and job.state == "done"}
        reports: list[EdgeReport] = []
        for kind in sorted(latest):
            job = await stored_job(self.database, latest[kind].id)
            match job and job.result:
                case BisectResult(axes=axes) | TriageResult(bisect=BisectResult(axes=axes)):
                    reports += [
                        each for axis in axes.values() if axis.commits for each in edge_reports(axis.commits)
                    ]
                case MatrixResult(branches=branches):
                    reports += map(branch_report, branches or ())
        return reports

    async def _leading(self, repro_id: str) -> History | None:
        """The history along which the repro both passes and fails, or else that of what is under test."""
        histories = await results.histories_of_repro(self.database, repro_id)
        for history in histories:
            measured = {mark.verdict for mark in history.marks.values() if mark.basis == "measured"}
            if {"good", "bad"} <= measured:
                return history
        return histories[0] if histories else None

    async def _runs(self, cell: CellResult) -> tuple[list[_ShownRun], list[Entry]]:
        """The latest runs, and the output of the one that best shows the cell's verdict."""
        database = self.database
        latest = await listings.list_runs(database, First(_MAX_LISTED), cell.id, only_public=self.only_public)
        shown = []
        unlikeness = {}  # by run: whether its outcome differs from the cell's, and whether its signature does
        for run in latest.rows:
            transcript = await runs.transcript_of(database, run.id)
            parsed = await asyncio.to_thread(parse_run, transcript, (), ()) if transcript else None
            shown.append(_ShownRun(run, parsed))
            if parsed:
                unlikeness[run.id] = (parsed.outcome != cell.outcome, parsed.signature != cell.signature)
        if not unlikeness:
            return shown, []
        return shown, await output_of(database, min(unlikeness, key=lambda run_id: unlikeness[run_id]))


def _provider(histories: list[History]) -> str | None:
    return next((each.component for each in histories if component(each.component).is_provider), None)


def _text_of(data: bytes) -> str | None:
    """A file's text. None if it is binary, or too long to show."""
    try:
        return data.decode() if len(data) <= _MAX_SHOWN_FILE_BYTES and b"\0" not in data else None
    except UnicodeDecodeError:
        return None
