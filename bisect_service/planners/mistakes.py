"""Tells a mistake in a repro from a bug, and words its cure."""

import posixpath
import re
from collections.abc import Sequence
from dataclasses import replace

from bisect_service.domain.clouds import CLOUDS
from bisect_service.domain.experiment import Experiment, Step
from bisect_service.outcome.mistakes import Mistake
from bisect_service.outcome.parsed_run import ParsedRun
from bisect_service.outcome.run import Run
from bisect_service.planners.plan import PlanContext
from bisect_service.planners.reported_cell import Reproduction
from bisect_service.repro.files.paths import way_to
from bisect_service.repro.secrets.stand_in_failures import left_out_at_fault, stand_in_at_fault

_IF_IT_IS_THE_BUG = "If this error is the bug, put a phrase of it under `symptom` in repro.yaml."
# A stand-in for a secret can give these in the very words of a symptom.
_REFUSES_A_VALUE = re.compile(
    r'Invalid value for (?:input )?variable|condition failed|Call to function "\w*(?:decode|regex)'
)
_LOADED_UNASKED = re.compile(r"terraform\.tfvars(\.json)?|[^/]*\.auto\.tfvars(\.json)?")


def doubtful_run(context: PlanContext) -> Run | None:
    """A run of the reported cell whose failure may come from the input, if there is one."""
    reproduction = context.reproduction(persist=False)
    run = _steady_error(context, reproduction)
    if run is None or run.reading is None:
        return None
    if _is_said_to_be_the_bug(context, run.reading) and not _REFUSES_A_VALUE.search(
        run.reading.headline or ""
    ):
        return None
    return run


def cure_for(context: PlanContext, reading: ParsedRun, output: str) -> str | None:
    """What is wrong with the input and how to mend it, if a doubtful run's failure does come from there."""
    repro = context.repro
    if not _is_said_to_be_the_bug(context, reading):
        plain = left_out_at_fault(repro, output) or _plain_cure(
            reading, repro.experiment, context.search_space.notes
        )
        if plain:
            return plain if reading.out_of_reach else f"{plain} {_IF_IT_IS_THE_BUG}"
    return stand_in_at_fault(repro, output)


def input_cure(context: PlanContext, reading: ParsedRun, output: str) -> str | None:
    """The same, for a job that looks for no symptom and whose first step failed."""
    repro = context.repro
    plain = _plain_cure(replace(reading, step=1), repro.experiment, context.search_space.notes)
    return left_out_at_fault(repro, output) or plain or stand_in_at_fault(repro, output)


def _is_said_to_be_the_bug(context: PlanContext, reading: ParsedRun) -> bool:
    """Whether the failure shows the symptom or, with none, the repro names good releases that may be so."""
    if reading.out_of_reach:
        return False
    if context.has_symptom:
        return bool(reading.sightings)
    reproduction = context.reproduction(persist=False)
    toolsets = [reproduction.cell.toolset.with_release(line[0]) for line in context.search_space.from_good]
    is_refuted = len(toolsets) == 1 and reproduction.sibling(toolsets[0]).verdict == "bad"
    return bool(context.repro.good) and not is_refuted


def _steady_error(context: PlanContext, reproduction: Reproduction) -> Run | None:
    """A run of the reported cell, if all of them end in an error that is not accepted."""
    cell = reproduction.cell
    # Where a release stands in for the reported one, so may another, and that one may pass.
    others = (
        reproduction.evidence.cell(each, cell.minimum_mode, cell.bug)
        for each in context.search_space.candidates
    )
    readings = [reading for each in (cell, *others) for reading in each.readings]
    if any(each.outcome != "error" or each.accepted or each.unserved for each in readings):
        return None
    return cell.shown


def _plain_cure(reading: ParsedRun, experiment: Experiment, notes: Sequence[str]) -> str | None:
    """What is wrong with the input and how to mend it, if the run's failure plainly comes from there.

    `notes` say what was left out of the repro.
    """
    if reading.mistake is None:
        return None
    mistake, steps = reading.mistake, experiment.steps[: reading.step or 1]
    files = dict(experiment.files)
    for step in steps:
        files |= step.write
    from_root = {way_to(path, experiment.root): data for path, data in files.items()}
    match mistake.kind:
        case "variable":
            cure = _for_variable(mistake, from_root, steps[-1])
            related = [note for note in notes if ".tfvars" in note]
        case "file":
            cure = _for_file(mistake, from_root, steps)
            related = [note for note in notes if posixpath.basename(mistake.subject) in note]
        case "program":
            return (
                f"a provisioner runs {mistake.subject}, which is neither in the repro nor in the sandbox. "
                "Put it in the repro's folder, or take the provisioner out."
            )
        case "configuration":
            return "the configuration has a mistake that every release should refuse."
        case "state":
            return (
                "the configuration reads a state that is not in the repro. Put a copy in the repro's folder."
            )
        case "credentials":
            return (
                "a provider found no credentials, and a run has neither those nor a network. "
                "Use `steps: [validate]`, or give it made-up credentials and turn its checks off."
            )
        case "cloud":
            cloud = next(each for each in CLOUDS if each.name == mistake.subject)
            return f"the {steps[-1].kind} step needs {cloud.name}, which has no emulator here. {cloud.cure}"
        case "network":
            return (
                f"the configuration calls {mistake.subject}, and a run has no network. "
                "Put what it fetches into the repro, or use `steps: [validate]`."
            )
    return cure and " ".join([cure, *related])


def _for_variable(mistake: Mistake, files: dict[str, bytes], step: Step) -> str | None:
    """None if the variable was given a value: a release that overlooks it has a bug."""
    name = mistake.subject
    assignment = re.compile(rb'^\s*%s\s*=|"%s"\s*:' % (name.encode(), name.encode()), re.MULTILINE)
    setting = [path for path, data in files.items() if ".tfvars" in path and assignment.search(data)]
    arguments = " ".join(step.command)
    if (
        name in step.vars
        or f"TF_VAR_{name}" in step.env
        or f"{name}=" in arguments
        or any(_LOADED_UNASKED.fullmatch(path) or path in arguments for path in setting)
    ):
        return None
    cause = f'the variable "{name}" has no value.'
    if not setting:
        return f"{cause} Set it in terraform.tfvars, with --var, or under a step's `vars` in repro.yaml."
    return (
        f"{cause} It is set in {' and '.join(setting[:3])}, which Terraform does not load by itself: "
        f"pass --var-file {setting[0]}, or list it under var_files in repro.yaml."
    )


def _for_file(mistake: Mistake, files: dict[str, bytes], steps: Sequence[Step]) -> str | None:
    """None if the file is there, or if an earlier step may have been meant to write it."""
    path = posixpath.normpath(mistake.subject)
    is_there = any(each == path or each.startswith(f"{path}/") for each in files)
    if is_there or any(step.kind in ("apply", "command") for step in steps[:-1]):
        return None
    return (
        f"the configuration reads {mistake.subject}, which is not in the repro. Put it in the repro's folder."
    )
