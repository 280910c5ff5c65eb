"""One run of one cell: an experiment's steps, in a runner that has been set aside for it."""

import asyncio
import json
import math
import posixpath
import time
from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace

from bisect_service.domain.documents import Json
from bisect_service.domain.errors import Fault
from bisect_service.domain.experiment import Expect, Experiment, Mode, Release, ReleaseOverlay, Toolset
from bisect_service.domain.transcript import Entry, Transcript
from bisect_service.repro.clock import reads_clock
from bisect_service.repro.release_overlays import overlay_for
from workers.agent.protocol import HOME, WORK
from workers.session import Session
from workers.terraform import commands, plan_changes

PLAN_HAS_CHANGES = 2  # also the status of a Go program that crashes


class NeedsInit(Exception):
    """The cell must run again with a real init: without one it fails at another step, or in other words."""


@dataclass(frozen=True)
class PlanWatch:
    """Asks a run for what Terraform can show as JSON."""

    # Is given the number and the plan of every `plan` step, and says whether to go on.
    keep: Callable[[int, Json], bool] | None = None
    in_later_second: bool = False  # each of those plans waits for the clock to pass the step before it
    keep_outputs: Callable[[Json], None] | None = None  # is given the outputs, if every step went as expected


class CellRun:
    """Takes an experiment's steps in a session, until one does not go as the repro expects."""

    def __init__(
        self,
        session: Session,
        experiment: Experiment,
        toolset: Toolset,
        mode: Mode,
        watch: PlanWatch | None = None,
    ) -> None:
        self._runner = session.runner
        self._leases = session.leases
        self._held = held = experiment.held
        if held:
            experiment = replace(experiment, files={**experiment.files, **held.files}, steps=held.steps)
            experiment = replace(experiment, release_overlays=held.release_overlays)
        self._experiment = experiment
        self._toolset = toolset
        self._folders = session.folders
        self._mode = mode
        self._fast = mode == Mode.FAST
        self._watch = watch
        self._entries: list[Entry] = []
        self._laid: dict[str, bytes] = {}  # the working folder's files, but for the overlay of some releases
        self._overlay: ReleaseOverlay | None = None
        self._initialised_with: object = None
        self._number = 1
        self._step = experiment.steps[0]

    async def run(self, after_step: Callable[[int], Awaitable[None]] | None = None) -> Transcript:
        """Runs the cell. `after_step` is given the number of each step that went as expected."""
        files = dict(self._experiment.files)
        for lease in self._leases:
            entry = await lease.set_up()
            if entry and not self._record(entry):
                return tuple(self._entries)
            for name, content in lease.access.files.items():
                files[posixpath.join(self._experiment.root, name)] = content
            if at_home := lease.access.home_files:
                await self._runner.lay({f"{HOME}/{name}": content for name, content in at_home.items()})
        await self._lay(files)
        for number, step in enumerate(self._experiment.steps, 1):
            self._number, self._step = number, step
            if not await self._take_step():
                break
            if after_step:
                await after_step(number)
        else:
            if self._watch and self._watch.keep_outputs:
                await self._show_outputs(self._watch.keep_outputs)
        return tuple(self._entries)

    @property
    def _terraform(self) -> Release:
        return self._toolset.at_step(self._number)[0]

    def _record(self, entry: Entry) -> bool:
        """Adds an entry to the transcript, and returns whether the run goes on."""
        self._entries.append(_scrubbed(entry, self._held.scrub) if self._held else entry)
        return entry.is_as_expected

    async def _take_step(self) -> bool:
        step, next_second = self._step, math.floor(time.time()) + 1
        if step.write or step.remove:
            await self._lay(step.write, step.remove)
            self._initialised_with = None
        await self._suit_releases()
        paths = [*self._laid, *(self._overlay.write if self._overlay else ())]
        variables = commands.variables_file(step, paths, self._experiment.root)
        await self._runner.lay(_in_work(variables))
        goes_on = await self._initialise()
        if goes_on and self._watch and self._watch.keep and step.kind == "plan":
            if self._watch.in_later_second:
                await asyncio.sleep(next_second - time.time())
            goes_on = await self._watched_plan(self._watch.keep)
        elif goes_on:
            goes_on = self._record(await self._main_command())
        await self._lay({}, variables)
        return goes_on

    async def _lay(self, files: Mapping[str, bytes], remove: Collection[str] = ()) -> None:
        for path in remove:
            self._laid.pop(path, None)
        self._laid.update(files)
        await self._runner.lay(_in_work(files), [f"{WORK}/{path}" for path in remove])

    async def _suit_releases(self) -> None:
        """Lays the overlay for the step's releases, after taking away that of the step before."""
        overlay = overlay_for(self._experiment.release_overlays, *self._toolset.at_step(self._number))
        if not (overlay or self._overlay):
            return
        changed = {path for each in (self._overlay, overlay) if each for path in (*each.write, *each.remove)}
        files = {path: data for path, data in self._laid.items() if path in changed}
        if overlay:
            files = {
                path: data for path, data in {**files, **overlay.write}.items() if path not in overlay.remove
            }
        await self._runner.lay(_in_work(files), [f"{WORK}/{path}" for path in sorted(changed)])
        self._overlay = overlay

    async def _initialise(self) -> bool:
        """Installs the step's providers, unless they are installed. Returns whether the run goes on."""
        terraform, providers = releases = self._toolset.at_step(self._number)
        if releases == self._initialised_with:
            return True
        if self._number > 1 and not commands.runs_terraform(self._step):
            return True
        self._initialised_with = releases
        folders = {provider: self._folders[provider] for provider in providers}
        config = {commands.CLI_CONFIG: commands.cli_config(terraform, folders, self._fast)}
        links = commands.plugin_links(terraform, folders)
        if self._mode != Mode.PLAIN:
            config, links = config | commands.launchers(links), {}
        await self._runner.lay(config, commands.init_leftovers(self._experiment.root), links)
        if not self._fast:
            entry = await self._command(commands.INIT)
            return self._record(replace(entry, step=0) if self._number == 1 else entry)
        if self._experiment.has_modules:
            await self._get()
        return True

    async def _get(self) -> None:
        """Loads the configuration as init does, and installs its modules."""
        if (await self._command(commands.GET)).exit_code != 0:
            raise NeedsInit

    async def _main_command(self) -> Entry:
        if not commands.runs_terraform(self._step):
            return await self._service_step()
        if commands.inspects_plan(self._step):
            entry = await self._inspected_plan()
        else:
            entry = await self._command(commands.arguments(self._step, self._terraform), self._step.expect)
        if self._fast and entry.exit_code:
            if commands.asks_for_init(entry.output):
                raise NeedsInit
            if commands.names_a_source_line(entry.output) and not self._experiment.has_modules:
                await self._get()
        return entry

    async def _service_step(self) -> Entry:
        for lease in self._leases:
            if lease.takes(self._step):
                return await lease.take_step(self._number, self._step)
        raise Fault(f"a {self._step.kind} step was given no backing service to carry it out")

    async def _inspected_plan(self) -> Entry:
        """Saves a plan and looks for drift in it. Returns the step's last entry, and records earlier ones."""
        step = self._step
        await self._runner.lay({}, [commands.PLAN_FILE])
        plan = await self._command(commands.saved_plan(step), step.expect)
        if plan.exit_code != (PLAN_HAS_CHANGES if step.kind == "converged" else 0):
            return plan
        saved = None
        if self._terraform.numbers < (0, 12):
            changes = plan_changes.changes_in_text(plan.output)
            if plan.exit_code and not changes:
                return plan
        else:
            show, document = await self._command_with_data(commands.SHOW, "pass", data=True)
            if show.exit_code != 0:
                if plan.exit_code and commands.has_stack_trace(plan.output):
                    return plan
                self._record(replace(plan, exit_code=0, expect="pass"))
                return show
            saved = _plan_in(document)
            changes = plan_changes.changes_in_json(saved)
        plan = replace(plan, exit_code=0, drift=plan_changes.drift(step, changes))
        if plan.drift:
            return await self._described_drift(plan, saved)
        if step.kind == "plan":
            return plan
        self._record(replace(plan, expect="pass"))
        return await self._command(commands.APPLY_PLAN, step.expect)

    async def _described_drift(self, plan: Entry, saved: Json | None) -> Entry:
        """Adds to a drift the values that it changes, and whether it outlasts one more apply."""
        if saved is not None:
            scrub = self._held.scrub if self._held else str
            plan = replace(plan, values=plan_changes.changed_values(self._step, plan.drift, saved, scrub))
        # A repro that asks for no apply gets none.
        has_applied = any(step.kind == "apply" for step in self._experiment.steps[: self._number])
        if self._step.kind != "converged" or not has_applied:
            return plan
        # These commands stay out of the transcript, so that nothing they print can change a verdict.
        applied = await self._command(commands.APPLY_PLAN)
        if applied.exit_code != 0:
            return plan
        if reads_clock(self._experiment):
            await asyncio.sleep(1)  # within one second, a value that follows the clock would seem settled
        again = await self._command(commands.saved_plan(self._step))
        if again.exit_code not in (0, PLAN_HAS_CHANGES) or commands.has_stack_trace(again.output):
            return plan
        if applied.unserved or again.unserved:  # a gap in the emulator may be why the diff stays
            return plan
        return replace(plan, lasting=again.exit_code == PLAN_HAS_CHANGES)

    async def _watched_plan(self, keep: Callable[[int, Json], bool]) -> bool:
        """Saves a plan and hands it to `keep`. Returns whether the run goes on."""
        plan = await self._command(commands.saved_plan(replace(self._step, kind="converged")))
        has_changes = plan.exit_code == PLAN_HAS_CHANGES and not commands.has_stack_trace(plan.output)
        if not self._record(replace(plan, exit_code=0) if has_changes else plan):
            return False
        # Showing a plan starts every provider again. Before 0.14 the status says nothing of outputs.
        if not has_changes and self._terraform.numbers >= (0, 14):
            return keep(self._number, {})
        show, document = await self._command_with_data(commands.SHOW, "pass", data=True)
        if show.exit_code != 0:
            return self._record(show)
        return keep(self._number, _plan_in(document))

    async def _show_outputs(self, keep: Callable[[Json], None]) -> None:
        shown, document = await self._command_with_data(commands.OUTPUTS, "pass", data=True)
        if shown.exit_code == 0:  # with no state, some releases fail and others show nothing
            keep(json.JSONDecoder().raw_decode(document, document.index("{"))[0])

    async def _command(self, arguments: Sequence[str], expect: Expect = "pass") -> Entry:
        return (await self._command_with_data(arguments, expect, data=False))[0]

    async def _command_with_data(
        self, arguments: Sequence[str], expect: Expect, data: bool
    ) -> tuple[Entry, str]:
        program = commands.program(self._terraform)
        argv = commands.in_folder(
            self._experiment.root, [f"{self._folders[self._terraform]}/{program}", *arguments]
        )
        ran = await self._runner.run(argv, self._environment(), self._experiment.timeout, data=data)
        output = commands.without_override_warning(ran.output) if self._fast else ran.output
        shown = arguments if arguments == self._step.command else arguments[:1]
        label = " ".join([program, *shown])
        entry = Entry(self._number, label, ran.exit_code, output, ran.seconds, expect)
        for lease in self._leases:
            entry = await lease.observed(entry)
        return entry, ran.data

    def _environment(self) -> dict[str, str]:
        variables: dict[str, str] = {}
        for lease in self._leases:
            variables.update(lease.access.environment)
        # The fast settings change how long a provider takes to start, and nothing in a plan.
        is_tuned = self._fast or self._watch is not None
        return variables | commands.environment(self._step, self._terraform, is_tuned)


def _scrubbed(entry: Entry, scrub: Callable[[str], str]) -> Entry:
    drifted = tuple(map(scrub, entry.drift))
    return replace(entry, command=scrub(entry.command), output=scrub(entry.output), drift=drifted)


def _in_work(files: Mapping[str, bytes]) -> dict[str, bytes]:
    return {f"{WORK}/{path}": content for path, content in files.items()}


def _plan_in(shown: str) -> Json:
    """Reads the output of `show -json`. Some releases print warnings around the document's one line."""
    try:
        plan: Json = json.loads(next(line for line in shown.split("\n") if line.startswith("{")))
    except (StopIteration, ValueError) as error:
        raise Fault("the saved plan could not be read") from error
    return plan
