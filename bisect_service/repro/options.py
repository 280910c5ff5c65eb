"""Command-line options that say what a repro.yaml could say, and the files that they become."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from bisect_service.domain.components import KUBERNETES, OPENTOFU, TERRAFORM
from bisect_service.domain.errors import InputError
from bisect_service.domain.revisions import OPENTOFU_PREFIX
from bisect_service.repro.hcl.module import Module, provider_source
from bisect_service.repro.hcl.syntax import Source
from bisect_service.repro.problems import Problems
from bisect_service.repro.spec import RUNS, Spec, Versions
from bisect_service.repro.text import suggestion

_PLAIN_TYPES = ("string", "number", "bool")


@dataclass(frozen=True)
class ReproOptions:
    """The options as they were typed."""

    var_files: Sequence[str] = ()
    variables: Sequence[str] = ()  # NAME=VALUE
    steps: str | None = None  # joined by commas
    symptoms: Sequence[str] = ()
    bad: Sequence[str] = ()  # NAME=VERSION
    good: Sequence[str] = ()  # likewise
    may_be_undeclared: bool = False  # for the old side of an upgrade, which may lack a variable of today's


def spec_keys(options: ReproOptions, spec: Spec, problems: Problems) -> dict[str, object]:
    """The keys of repro.yaml that --steps, --symptom, --bad and --good set. `spec` is what it says now."""
    keys: dict[str, object] = {}
    if options.steps is not None:
        keys["steps"] = _steps(options.steps, problems)
    if not all(text.strip() for text in options.symptoms):
        problems.add(InputError("--symptom is empty; leave it out to use the reported cell's failure"))
    elif options.symptoms:
        keys["symptom"] = list(options.symptoms)
    if options.bad:
        keys["reported"] = _versions("--bad", options.bad, spec.reported, problems)
    if options.good:
        keys["good"] = _versions("--good", options.good, spec.good, problems)
    return keys


def _steps(written: str, problems: Problems) -> list[str]:
    steps: list[str] = []
    for name in written.lower().replace(",", " ").split() or [written]:
        if name in RUNS:
            steps.append(name)
        else:
            hint = suggestion(name, RUNS, f"use {', '.join(RUNS)}")
            problems.add(InputError(f"--steps: unknown step {name!r}{hint}"))
    return steps


def name_and_version(pair: str, option: str) -> tuple[str, str]:
    """Reads NAME=VERSION. The name is `terraform` for either engine, `cluster`, or a provider's."""
    name, _, version = (part.strip() for part in pair.lower().partition("="))
    if not (name and version):
        raise InputError(f"{option} {pair!r} is not NAME=VERSION, such as terraform=1.9.8 or helm=3.0.2")
    if name in (OPENTOFU, "tofu"):
        return TERRAFORM, OPENTOFU_PREFIX + version.removeprefix(OPENTOFU_PREFIX)
    return name, version


def _versions(option: str, pairs: Sequence[str], stated: Versions, problems: Problems) -> dict[str, object]:
    """The versions that repro.yaml states, with those of an option in their place."""
    versions: dict[str, object] = {}
    for name, said in ((TERRAFORM, stated.terraform), (KUBERNETES, stated.kubernetes)):
        if said:
            versions[name] = said.text
    providers = {name: said.text for name, said in stated.providers.items()}
    for pair in pairs:
        with problems.noting():
            name, version = name_and_version(pair, option)
            if name in (TERRAFORM, "cluster"):
                versions[TERRAFORM if name == TERRAFORM else KUBERNETES] = version
            else:
                providers[next((old for old in providers if _is_same_provider(old, name)), name)] = version
    return versions | {"providers": providers}


def _is_same_provider(one: str, other: str) -> bool:
    """A name with no namespace stands for any provider of its type."""
    if "/" in one and "/" in other:
        return provider_source(one) == provider_source(other)
    return one.lower().rpartition("/")[2] == other.lower().rpartition("/")[2]


def variables_file(options: ReproOptions, root: Module, problems: Problems) -> bytes:
    """A variables file that gives what --var gives. No message shows a value, which may be a secret."""
    types = root.variable_types
    is_doubtful = any(source.doubtful for source in root.files.values())
    lines = {}
    for pair in options.variables:
        name, equals, value = pair.partition("=")
        if not equals:
            problems.add(InputError("--var takes NAME=VALUE, and one has no equals sign"))
        elif name not in types and not is_doubtful:
            if options.may_be_undeclared:
                continue
            problems.add(
                InputError(f"--var: the root module declares no variable {name!r}{suggestion(name, types)}")
            )
        else:
            with problems.noting():
                lines[name] = _assignment(name, value, types)
    return "".join(lines.values()).encode(errors="replace")


def _assignment(name: str, value: str, types: Mapping[str, str | None]) -> str:
    """As in Terraform, the value is text unless the variable has a type that is not plain."""
    declared = types.get(name)
    if declared is None or declared in _PLAIN_TYPES:
        text = json.dumps(value, ensure_ascii=False).replace("${", "$${").replace("%{", "%%{")
        return f"{name} = {text}\n"
    line = f"{name} = {value}\n"
    parsed = Source("--var", line.encode(errors="replace"))
    if parsed.doubtful or len(parsed.root.entries) != 1:
        cause = (
            f"--var: {name} is not text, a number or a boolean, so its value must be in Terraform's syntax"
        )
        raise InputError(f"""{cause}, as in --var '{name}=["a", "b"]'""")
    return line
