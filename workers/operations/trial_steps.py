"""Gives an experiment the steps of one trial of an upgrade."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import replace

from bisect_service.domain.experiment import Experiment, Step


def with_steps(experiment: Experiment, steps: Sequence[Step], targets: Sequence[str]) -> Experiment:
    """The experiment with these steps, each with the variables of its own first step."""
    flags = shlex.join(f"-target={address}" for address in targets)

    def like(first: Step) -> tuple[Step, ...]:
        env = dict(first.env)
        if flags:
            for name in ("TF_CLI_ARGS_plan", "TF_CLI_ARGS_apply"):
                env[name] = f"{env.get(name, '')} {flags}"
        made = [replace(step, vars=first.vars, env=env) for step in steps]
        return (replace(made[0], write=first.write, remove=first.remove), *made[1:])

    held = experiment.held and replace(experiment.held, steps=like(experiment.held.steps[0]))
    return replace(experiment, steps=like(experiment.steps[0]), held=held)


def starting_from(old: Experiment, today: Experiment) -> Experiment:
    """Takes the first step with the old files, and the other steps with today's."""
    steps = _edited_after_first(old.files, old.steps, today.files, today.steps)
    held = None
    if old.held and today.held:
        old_files, files = {**old.files, **old.held.files}, {**today.files, **today.held.files}
        held_steps = _edited_after_first(old_files, old.held.steps, files, today.held.steps)
        held = replace(today.held, files=old.held.files, steps=held_steps)
    has_modules = old.has_modules or today.has_modules
    return replace(today, files=old.files, steps=steps, held=held, has_modules=has_modules)


def _edited_after_first(
    old_files: Mapping[str, bytes],
    old_steps: Sequence[Step],
    files: Mapping[str, bytes],
    steps: Sequence[Step],
) -> tuple[Step, ...]:
    before, after = old_steps[0].laid_over(old_files), steps[0].laid_over(files)
    write = {path: data for path, data in after.items() if before.get(path) != data}
    edit = replace(steps[1], write=write, remove=tuple(sorted(before.keys() - after)))
    return (old_steps[0], edit, *steps[2:])
