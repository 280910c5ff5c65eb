"""Runs a draft in one way after another, and mends it between runs, within a budget."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

from bisect_service.domain.components import TERRAFORM
from bisect_service.domain.errors import InputError
from bisect_service.domain.experiment import Mode, Pin, Toolset
from bisect_service.domain.operations import CompleteDraft, DraftTrial
from bisect_service.executor import Executor
from bisect_service.importer.evidence import Finding, finding_of, quoted_in_prose
from bisect_service.importer.mends import Mend, Mender
from bisect_service.importer.trial import Trial
from bisect_service.importer.ways import Steps, Way, steps_of
from bisect_service.repro.files.files_json import files_json
from bisect_service.repro.files.placeholders import listed
from bisect_service.repro.load import load_repro
from bisect_service.repro.model import Files, Repro
from bisect_service.repro.spec_editor import SpecEditor

MAX_RUNS = 30
MAX_SECONDS = 300
_TRIES_FOR_A_TRACE = 4  # Terraform at times loses a crashed provider's last words


class _Tried(NamedTuple):
    way: Way
    trial: Trial
    finding: Finding

    @property
    def failed_at(self) -> int | None:
        """The number of the step that ended the run. The first init counts as part of the first step."""
        step = self.trial.reading.step
        return None if step is None else max(step, 1)


class Attempts:
    """The trial runs of one draft on one choice of releases."""

    def __init__(self, operation: CompleteDraft, files: Files, toolset: Toolset, executor: Executor) -> None:
        self._symptom, self._toolset, self._executor = operation.symptom, toolset, executor
        older = [*operation.good, *(pin.release for pin in toolset.pins)]
        self._older = [(TERRAFORM if each.component.is_engine else each.product, each) for each in older]
        self._draft = files
        self._mender = Mender(operation.symptom)
        self._mends: list[Mend] = []
        self._tried: list[_Tried] = []  # the last run in each way
        self._runs, self._deadline = 0, executor.now() + MAX_SECONDS

    async def first_that_shows(self, ways: Iterable[Way]) -> DraftTrial:
        """Stops at the first way that shows the reported failure, or any if the report has no words."""
        for way in ways:
            if self._tried and not (self._has_budget and self._is_new(way)):
                continue
            if tried := await self._with_mends(way):
                self._tried.append(tried)
                if tried.finding in ("same", "untold"):
                    return self._shown(await self._shortened(tried))
        return self._not_shown()

    @property
    def _files(self) -> Files:
        return self._mends[-1].files if self._mends else self._draft

    @property
    def _has_budget(self) -> bool:
        return self._runs < MAX_RUNS and self._executor.now() < self._deadline

    def _is_new(self, way: Way) -> bool:
        """Whether a run could go otherwise than those so far. An apply fails wherever a plan does."""
        for earlier in (each for each in self._tried if each.way.assumed == way.assumed):
            steps, end = earlier.way.steps, earlier.failed_at
            if way.steps == steps[: len(way.steps)] or (end and _as_applies(steps[:end]) == way.steps[:end]):
                return False
        return True

    async def _with_mends(self, way: Way) -> _Tried | None:
        """Runs until the failure shows, or there is nothing more to mend."""
        tried = await self._run(way)
        while tried and tried.finding not in ("same", "untold") and self._has_budget:
            # A mend goes by line numbers, and must not keep what only this way adds.
            is_as_drafted = all(
                self._files.get(path) == text.encode() for path, text in tried.trial.texts.items()
            )
            mend = self._mender.mend(self._files, tried.trial) if is_as_drafted else None
            if mend is None:
                break
            self._mends.append(mend)
            if (again := await self._run(way)) is None:
                self._mends.pop()
                break
            tried = again
        return tried

    async def _run(self, way: Way) -> _Tried | None:
        """None if this makes no valid repro."""
        try:
            files = way.files_from(self._files)
            repro = load_repro(files)
        except InputError:
            return None
        for _ in range(_TRIES_FOR_A_TRACE):
            self._runs += 1
            transcript = await self._executor.run(repro.experiment, self._toolset_for(repro), Mode.INIT)
            trial = Trial(files, repro, transcript)
            if not trial.reading.lost_trace:
                break
        return _Tried(way, trial, finding_of(trial, self._symptom))

    def _toolset_for(self, repro: Repro) -> Toolset:
        pins = []
        for pin in repro.pins:
            own = [release for name, release in self._older if name == pin.component]
            named = (release for release in own if release.label == pin.version.text)
            pins.append(Pin(pin.step, next(named, own[-1])))
        return replace(self._toolset, pins=tuple(pins))

    async def _shortened(self, tried: _Tried) -> _Tried:
        """The same failure without the steps after it, and with a plan for the last apply if that does."""
        way = tried.way._replace(steps=tried.way.steps[: tried.failed_at])
        last = way.steps[-1]
        planning = way._replace(steps=[*way.steps[:-1], last | {"run": "plan"}])
        if last.get("run") == "apply" and not self._symptom.at_apply and self._is_untried(planning):
            shorter = await self._run(planning)
            if shorter and shorter.finding == tried.finding and shorter.failed_at == len(way.steps):
                return shorter
        return tried._replace(way=way)

    def _is_untried(self, way: Way) -> bool:
        return all((each.way.steps, each.way.assumed) != (way.steps, way.assumed) for each in self._tried)

    def _shown(self, tried: _Tried) -> DraftTrial:
        way, reading = tried.way, tried.trial.reading
        assumed = [*(mend.assumed for mend in self._mends if mend.assumed), *way.assumed]
        if way.steps != steps_of(self._draft):
            assumed.append(
                f"The failure shows with these steps: {', then '.join(map(_in_words, way.steps))}."
            )
        files = way.files_from(self._files)
        if quoted := quoted_in_prose(tried.trial, self._symptom):
            files = SpecEditor(files).set("symptom", quoted).files()
        return DraftTrial(
            **vars(files_json(files)),
            assumed=assumed,
            missing=[],
            reproduces=True if tried.finding == "same" else None,
            outcome=reading.headline,
            unsupported=reading.unsupported,
        )

    def _not_shown(self) -> DraftTrial:
        """The draft with its own steps, and with no mend that took something away or made up a file."""
        kept = next((index for index, mend in enumerate(self._mends) if mend.lacking), len(self._mends))
        first = self._tried[0].way
        alike = (each for each in self._tried if each.way.assumed == first.assumed)
        tried = min(alike, key=lambda each: (not each.trial.reading.unserved, each.failed_at is None))
        reading = tried.trial.reading
        if reading.unserved:
            lacking = f"A way to show the failure without real AWS. {reading.headline}."
        elif tried.finding == "own" and not reading.unsupported:
            lacking = (
                f"The reporter's own values or files: what is made up or lacking gives {reading.headline}"
            )
        else:
            lacking = f"Whatever else the failure needs: a trial run gave {reading.headline or 'no error'}"
        files = self._mends[kept - 1].files if kept else self._draft
        return DraftTrial(
            **vars(files_json(first.change(files) if first.change else files)),
            assumed=[*(mend.assumed for mend in self._mends[:kept] if mend.assumed), *first.assumed],
            missing=[
                *(mend.lacking for mend in self._mends if mend.lacking),
                *self._suspects(tried.trial),
                lacking,
            ],
            reproduces=False,
            outcome=reading.headline or "no error",
            unsupported=reading.unsupported,
        )

    def _suspects(self, trial: Trial) -> Iterator[str]:
        """What the draft is seen to lack, and the failure may need."""
        failing = self._symptom.resource_type
        if failing and not any(failing in text for text in trial.texts.values()):
            yield f"The {failing} that fails in the report: its code has no such block."
        made_up = [each.address for each in trial.placeholders if "." in each.address]
        if made_up := [*dict.fromkeys(made_up), *sorted(trial.made_up_blocks)]:
            yield f"The reporter's own {listed(made_up)}, for which placeholders stand."


def _as_applies(steps: Steps) -> Steps:
    return [*steps[:-1], steps[-1] | {"run": "apply"}] if steps[-1] == {"run": "plan"} else steps


def _in_words(step: dict[str, object]) -> str:
    edit = " after the edit" if "overlay" in step else ""
    older = " on the older release" if step.keys() & {"terraform", "providers"} else ""
    return f"{step.get('run') or step.get('command') or 'a write by another'}{edit}{older}"
