"""Has Terraform evaluate the Kubernetes provider's blocks at each step."""

import json
from dataclasses import replace

from bisect_service.domain.components import KUBERNETES_PROVIDER, OPENTOFU
from bisect_service.domain.errors import Fault
from bisect_service.domain.experiment import Experiment, Mode, Step, Toolset
from bisect_service.morph import inputs
from bisect_service.morph.inputs import Resource
from bisect_service.morph.provider_stub import STUB_ADDRESS, OutOfScope, StubbedFolder, stubbed_folders
from bisect_service.morph.values.values import Value, value_from_json
from bisect_service.outcome.parsed_run import parse_run
from workers.agent.protocol import WORK
from workers.kubernetes.capture.plan_file import changes_in
from workers.runner import Runner
from workers.terraform import commands
from workers.terraform.cell_run import CellRun, NeedsInit

_PLAN = ("plan", "-input=false", f"-out={commands.PLAN_FILE}")
_APPLY = ("apply", "-input=false", commands.PLAN_FILE)
_DESTROY = ("destroy", "-input=false", "-auto-approve")
_KINDS_APPLIED_FIRST = ("Namespace", "CustomResourceDefinition")


async def evaluate(
    runner: Runner, experiment: Experiment, toolset: Toolset, strict: bool
) -> tuple[inputs.EvaluatedStep, ...]:
    """Returns each step with the values of its Kubernetes resources, found by running with a stub.

    `toolset` has a Terraform that knows `terraform_data`. Other providers run as they would in a cell.
    """
    folders = stubbed_folders(experiment, toolset.terraform.product == OPENTOFU, strict)
    pins = {
        pin.step: pin.release.version for pin in toolset.pins if pin.release.product == KUBERNETES_PROVIDER
    }
    steps = [
        _outline(*each, pins.get(number))
        for number, each in enumerate(zip(experiment.steps, folders, strict=True), 1)
    ]
    owners, derived = _derived(experiment, folders)
    if not derived.steps:
        return tuple(steps)
    others = tuple(provider for provider in toolset.providers if provider.product != KUBERNETES_PROVIDER)
    tools = Toolset(toolset.terraform, others)
    async with runner.session(derived, tools) as session:

        async def collect(number: int) -> None:
            index, command = owners[number - 1], derived.steps[number - 1].command
            if command == _PLAN:
                plan = await session.runner.read(commands.PLAN_FILE)
                steps[index] = _with_plan(steps[index], plan)
            elif command == _APPLY:
                state = await session.runner.read(f"{WORK}/terraform.tfstate")
                steps[index] = replace(steps[index], applied=_in_state(state))

        try:
            transcript = await CellRun(session, derived, tools, Mode.FAST).run(collect)
        except NeedsInit:
            raise OutOfScope("Terraform could not load the configuration without the provider.") from None
    parsed = parse_run(transcript, (), ())
    if parsed.outcome == "timeout":  # it may be the machine's doing, so it must not be kept for later jobs
        raise Fault(f"the model's inputs could not be captured: {parsed.headline}")
    if parsed.outcome != "pass":
        raise OutOfScope(
            f"Terraform could not evaluate the manifests without the provider: {parsed.headline}"
        )
    return tuple(steps)


def _outline(step: Step, folder: StubbedFolder, pin: str | None) -> inputs.EvaluatedStep:
    writes_schemas = any(thing.get("kind") == "CustomResourceDefinition" for thing in step.objects)
    return inputs.EvaluatedStep(step.kind, step.expect, step.forbid, pin, folder.switch, writes_schemas)


def _derived(experiment: Experiment, folders: list[StubbedFolder]) -> tuple[list[int], Experiment]:
    """Returns an experiment of plans and applies, with the index of the step that each one serves."""
    owners, steps = [], []
    laid: dict[str, bytes] = {}
    for index, (step, folder) in enumerate(zip(experiment.steps, folders, strict=True)):
        if step.kind == "cluster":
            continue
        write = {path: data for path, data in folder.files.items() if laid.get(path) != data}
        remove, laid = tuple(laid.keys() - folder.files), folder.files
        added = [Step("command", _PLAN, write=write, remove=remove, vars=step.vars, env=step.env)]
        if step.kind == "apply":  # the saved plan holds the variables
            added.append(Step("command", _APPLY, env=step.env))
        elif step.kind == "destroy":
            added.append(Step("command", _DESTROY, vars=step.vars, env=step.env))
        steps += added
        owners += [index] * len(added)
    return owners, Experiment({}, tuple(steps), has_modules=True, timeout=experiment.timeout)


def _with_plan(step: inputs.EvaluatedStep, plan: bytes) -> inputs.EvaluatedStep:
    """Adds what a saved plan holds to a step."""
    planned, others = [], []
    for change in changes_in(plan):
        if not STUB_ADDRESS.search(change.address):
            if change.action not in ("no-op", "read"):
                others.append((change.action, change.address))
        elif change.action != "delete":
            planned.append(_resource(change.address, change.input))
    return replace(
        step, planned=tuple(sorted(planned, key=lambda each: each.address)), other_changes=tuple(others)
    )


def _in_state(state: bytes) -> tuple[Resource, ...]:
    """Returns a state's stubbed resources, in an order in which they can be applied.

    A state lists indirect dependencies too, so a resource has more of them than any that it needs.
    """
    ranked = []
    for block in json.loads(state, parse_float=str)["resources"]:
        address = f"{block.get('module')}.{block['type']}.{block['name']}"
        if not STUB_ADDRESS.search(address):
            continue
        for instance in block["instances"]:
            resource = _resource(address, value_from_json(instance["attributes"]["input"]))
            is_late = (
                resource.type == inputs.MANIFEST
                and resource.manifest.get("kind").data not in _KINDS_APPLIED_FIRST
            )
            ranked.append(((len(instance.get("dependencies", ())), is_late, resource.address), resource))
    return tuple(resource for _, resource in sorted(ranked, key=lambda pair: pair[0]))


def _resource(address: str, arguments: Value) -> Resource:
    return Resource(
        STUB_ADDRESS.sub(lambda found: arguments.get("label").data + found[1], address), arguments
    )
