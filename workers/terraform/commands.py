"""The command lines, variables and plugin layouts that each Terraform release wants. No I/O."""

import json
import posixpath
import re
import shlex
from collections.abc import Iterable, Mapping

from bisect_service.domain.clouds import METADATA_SERVICES_OFF
from bisect_service.domain.components import OPENTOFU
from bisect_service.domain.experiment import Experiment, Release, Step, Toolset
from workers.agent.protocol import HOME, SCRATCH, WORK
from workers.platform import PLATFORM

CLI_CONFIG = f"{SCRATCH}/cli.tfrc"
PLAN_FILE = f"{SCRATCH}/step.tfplan"
MIRROR = f"{SCRATCH}/providers"
LEGACY_PLUGINS = f"{HOME}/.terraform.d/plugins/{PLATFORM.terraform_name}"  # before 0.13
REGISTRIES = ("registry.terraform.io", "registry.opentofu.org")

INIT = ("init", "-input=false", "-no-color")
GET = ("get", "-no-color")
SHOW = ("show", "-json", PLAN_FILE)
OUTPUTS = ("output", "-json")
APPLY_PLAN = ("apply", "-input=false", "-no-color", PLAN_FILE)

_OVERRIDE_WARNING = re.compile(
    r"\n?^Warning: Provider development overrides are in effect\n\n"
    r"The following provider development overrides are set in the CLI\s+configuration:\n"
    r"(?: - \S+\s+in\s+\S+\n)+\n"
    r"The behavior may therefore not match [a-z\s]+ published\s+releases\.\n",
    re.MULTILINE,
)
_ASKS_FOR_INIT = re.compile(r"\b(?:terraform|tofu)\s+init\b")
_SOURCE_LOCATION = re.compile(r"^\s+on .+ line \d+", re.MULTILINE)


def program(terraform: Release) -> str:
    """Returns the name of the engine's executable."""
    return "tofu" if terraform.product == OPENTOFU else "terraform"


def in_folder(root: str, argv: list[str]) -> list[str]:
    """Returns the command line that runs `argv` in the root module's folder. -chdir came only with 0.14."""
    if not root:
        return argv
    return ["/bin/sh", "-c", 'cd "$0" && exec "$@"', f"{WORK}/{root}", *argv]


def init_leftovers(root: str) -> list[str]:
    """Returns the paths that tie the root module to the providers of its last init."""
    names = (".terraform.lock.hcl", ".terraform/providers", ".terraform/plugins")
    return [MIRROR, LEGACY_PLUGINS, *(posixpath.join(WORK, root, name) for name in names)]


def can_skip_init(experiment: Experiment, toolset: Toolset) -> bool:
    """Whether every step can use the fast command.

    Development overrides came with 0.14, and an arbitrary command may need anything that init makes.
    """
    return all(
        step.kind != "command" and toolset.at_step(number)[0].numbers >= (0, 14)
        for number, step in enumerate(experiment.steps, 1)
    )


def runs_terraform(step: Step) -> bool:
    """Whether Terraform carries out the step. A backing service carries out any other."""
    return step.kind in ("validate", "plan", "apply", "destroy", "converged", "command")


def environment(step: Step, terraform: Release, fast: bool) -> dict[str, str]:
    """Returns the environment variables of a step's commands."""
    variables = {
        "PATH": "/usr/bin",
        "HOME": HOME,
        "LANG": "C.UTF-8",
        "CHECKPOINT_DISABLE": "1",
        "TF_INPUT": "0",
        "TF_CLI_CONFIG_FILE": CLI_CONFIG,
        **METADATA_SERVICES_OFF,
    }
    if fast:
        variables |= {"TF_DISABLE_PLUGIN_TLS": "1", "GOGC": "400"}
    if terraform.product == OPENTOFU:
        # With logging off, some releases drop a provider's panic. Only its errors are let through.
        variables |= {"TF_LOG_PROVIDER": "error"}
    # Earlier releases refuse a second -no-color, and the step's init, or its command, has one already.
    if step.kind == "command" and terraform.numbers >= (0, 13, 1):
        variables["TF_CLI_ARGS"] = "-no-color"  # Terraform knows where a nested command takes it
    return variables | dict(step.env)


def cli_config(terraform: Release, providers: Mapping[Release, str], fast: bool) -> bytes:
    """Returns the CLI configuration that says where providers are.

    `providers` gives each one's folder in the sandbox.
    """
    if terraform.numbers < (0, 13):
        return b""
    lines = ["provider_installation {"]
    if fast:
        lines.append("  dev_overrides {")
        for provider, folder in providers.items():
            lines += [f'    "{host}/{provider.product}" = "{folder}"' for host in REGISTRIES]
        lines.append("  }")
    lines += ["  filesystem_mirror {", f'    path = "{MIRROR}"', "  }", "}", ""]
    return "\n".join(lines).encode()


def plugin_links(terraform: Release, providers: Mapping[Release, str]) -> dict[str, str]:
    """Returns links to make, from each place where init looks for a provider to its binary."""
    links = {}
    for provider, folder in providers.items():
        name = provider.product.rpartition("/")[2]
        binary = f"terraform-provider-{name}_v{provider.installed_version}"
        sources = [f"{host}/{provider.product}" for host in REGISTRIES]
        if terraform.numbers[:2] == (0, 13):
            sources.append(f"{REGISTRIES[0]}/-/{name}")  # its name for a provider in an older state
        places = [
            f"{MIRROR}/{source}/{provider.installed_version}/{PLATFORM.terraform_name}" for source in sources
        ]
        if terraform.numbers < (0, 13):
            places = [LEGACY_PLUGINS]
        for place in places:
            links[f"{place}/{binary}"] = f"{folder}/{binary}"
    return links


def launchers(links: Mapping[str, str]) -> dict[str, bytes]:
    """Returns a script for each link's place, which starts the link's target.

    Terraform hashes an installed provider in init and again in every command. For a large binary that takes
    longer than the command itself, and for these two lines it takes no time.
    """
    return {
        place: f'#!/bin/sh\nexec {shlex.quote(binary)} "$@"\n'.encode() for place, binary in links.items()
    }


def variables_file(step: Step, paths: Iterable[str], root: str = "") -> dict[str, bytes]:
    """Returns a file with the step's variables, named so that it is loaded after every one of `paths`."""
    if not step.vars:
        return {}
    names = [posixpath.basename(path) for path in paths if posixpath.dirname(path) == root]
    last = max(["tfbisect", *(name for name in names if name.endswith((".tfvars", ".tfvars.json")))])
    return {posixpath.join(root, f"{last}.auto.tfvars.json"): json.dumps(step.vars).encode()}


def inspects_plan(step: Step) -> bool:
    """Whether the step is judged by the changes in its plan."""
    return step.kind == "converged" or (bool(step.forbid) and step.kind in ("plan", "apply", "destroy"))


def saved_plan(step: Step) -> tuple[str, ...]:
    """Returns the arguments that save the step's plan as PLAN_FILE."""
    flags = {"converged": ["-detailed-exitcode"], "destroy": ["-destroy"]}.get(step.kind, [])
    return ("plan", "-input=false", "-no-color", *flags, f"-out={PLAN_FILE}")


def arguments(step: Step, terraform: Release) -> tuple[str, ...]:
    """Returns the arguments of a step whose plan is not inspected."""
    version = terraform.numbers
    match step.kind:
        case "command":
            return step.command
        case "validate" if version < (0, 12):  # later releases do not ask for the variables' values
            return ("validate", "-no-color", "-check-variables=false")
        case "validate":
            return ("validate", "-no-color")
        case "plan":
            return ("plan", "-input=false", "-no-color")
        case "destroy" if version < (0, 11, 4):
            return ("destroy", "-input=false", "-no-color", "-force")
        case _:
            return (step.kind, "-input=false", "-no-color", "-auto-approve")


def without_override_warning(output: str) -> str:
    """Removes the warning that only the fast command causes."""
    return _OVERRIDE_WARNING.sub("", output, count=1)


def asks_for_init(output: str) -> bool:
    """Whether an error tells the user to run init."""
    return bool(_ASKS_FOR_INIT.search(output))


def has_stack_trace(output: str) -> bool:
    """Whether a Go program crashed. Its status is then the same as that of a plan with changes."""
    return "\ngoroutine " in output


def names_a_source_line(output: str) -> bool:
    """Whether an error points into the configuration, so that init might have reported it first."""
    return bool(_SOURCE_LOCATION.search(output))
