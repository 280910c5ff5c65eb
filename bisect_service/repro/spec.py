"""Reads repro.yaml, checking everything that does not depend on the other files."""

import re
import shlex
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, TypeVar, get_args

from bisect_service.domain.errors import InputError, LimitError, Place
from bisect_service.domain.experiment import Action, Expect, Step, StepKind
from bisect_service.domain.pattern import Pattern
from bisect_service.repro.files.paths import SPEC_NAMES, resolve
from bisect_service.repro.model import Files, Stated
from bisect_service.repro.text import decode, suggestion
from bisect_service.repro.yaml_tree import OPTIONS, YamlNode, read_documents

MAX_STEPS = 50
MAX_TIMEOUT = 1_800
MAX_SPEC_BYTES = 2**20
MAX_VAR_FILES = 50
MAX_RELEASE_OVERLAYS = 10

# The first line of a repro.yaml that a command wrote for a folder that had none.
FROM_OPTIONS = "# Written by tfbisect from the command's options.\n"

_TOP_KEYS = (
    "title",
    "root",
    "var_files",
    "reported",
    "good",
    "symptom",
    "accept",
    "cluster",
    "aws",
    "steps",
    "overlays",
    "timeout",
)
_STEP_KINDS = ("run", "command", "cluster")
_STEP_KEYS = (*_STEP_KINDS, "overlay", "vars", "env", "terraform", "providers", "forbid", "expect")
RUNS: tuple[StepKind, ...] = ("validate", "plan", "apply", "destroy", "converged")
_SWITCH = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_ADVICE: dict[str, str] = {
    **dict.fromkeys(map(str, RUNS), "write a step with options as {{run: {0}, ...}}, under steps"),
    **dict.fromkeys(("tofu", "opentofu"), "write OpenTofu as terraform: tofu-VERSION, under reported"),
}
# Spellings that Terraform gives back unchanged: it would print 1.10 as 1.1, and 1.0 as 1.
_CANONICAL_NUMBER = re.compile(r"0|-?[1-9][0-9]{0,17}|-?(0|[1-9][0-9]*)\.[0-9]*[1-9]")

_Word = TypeVar("_Word", bound=str)


@dataclass(frozen=True)
class Versions:
    """The releases that were reported as bad or as good, or that a step pins."""

    terraform: Stated | None = None
    providers: Mapping[str, Stated] = field(default_factory=dict)  # by name as written
    kubernetes: Stated | None = None


@dataclass(frozen=True)
class StepSpec:
    """One step as repro.yaml writes it."""

    step: Step  # so far without its files and objects
    overlay: Stated | None = None
    object_files: tuple[Stated, ...] = ()
    pins: Versions = field(default_factory=Versions)
    var_places: Mapping[str, Place] = field(default_factory=dict)


@dataclass(frozen=True)
class ReleaseOverlaySpec:
    """An overlay for a range of releases, as repro.yaml writes it."""

    overlay: Stated
    constraints: Versions


@dataclass(frozen=True)
class Spec:
    """What repro.yaml says, with a default for each key that it leaves out."""

    title: str | None = None
    reported: Versions = field(default_factory=Versions)
    good: Versions = field(default_factory=Versions)
    symptom: tuple[Pattern, ...] = ()
    accept: tuple[Pattern, ...] = ()
    cluster: bool | None = None  # None leaves it to the configuration
    aws: bool | None = None  # likewise
    object_files: tuple[Stated, ...] = ()
    steps: tuple[StepSpec, ...] = (StepSpec(Step("plan")),)
    timeout: float | None = None  # None leaves it to the configuration
    root: str = ""  # the root module's folder, from which every other path in repro.yaml leads
    root_place: Place | None = None
    var_files: tuple[Stated, ...] = ()
    release_overlays: tuple[ReleaseOverlaySpec, ...] = ()

    @property
    def overlay_names(self) -> list[str]:
        """The overlays of steps and of releases, as they are written."""
        names = [each.overlay.text for each in self.steps if each.overlay]
        return names + [each.overlay.text for each in self.release_overlays]

    @property
    def overlays(self) -> list[str]:
        """The folders that are laid over the root module's folder."""
        paths = (resolve(self.root, name) for name in self.overlay_names)
        return [path for path in paths if path and path != self.root]

    def find_var_file(self, name: str, paths: Collection[str]) -> str | None:
        """Finds a variables file among the paths: in the root, or else in the repro's folder."""
        places = (resolve(self.root, name), resolve("", name))
        return next((path for path in places if path and path in paths), None)

    def var_file_paths(self, paths: Collection[str]) -> list[str]:
        """Those of the paths that `var_files` names."""
        return [path for name in self.var_files if (path := self.find_var_file(name.text, paths))]


def spec_or_default(files: Files) -> Spec:
    """Reads repro.yaml, or gives the defaults if it is missing or wrong. Loading reports mistakes."""
    for name in SPEC_NAMES:
        with suppress(KeyError, InputError):
            return read_spec(name, decode(name, files[name]))
    return Spec()


def read_spec(file: str, text: str) -> Spec:
    """Reads and checks the text of a repro.yaml."""
    if len(text) > MAX_SPEC_BYTES:
        raise LimitError(f"the file is past the limit of {MAX_SPEC_BYTES >> 20} MB", Place(file))
    if text.startswith(FROM_OPTIONS):
        file = OPTIONS
    documents = read_documents(file, text, unique_keys=True)
    if not documents:
        return Spec()
    if len(documents) > 1:
        raise InputError(
            "a second document starts here; put cluster objects in their own file", documents[1].place
        )
    top = _fields(documents[0], file, _TOP_KEYS)
    if (symptom := top.get("symptom")) and not _listed(symptom):
        raise InputError("symptom is empty; leave it out to use the reported cell's failure", symptom.place)
    top = _given(top)

    cluster = top.get("cluster")
    switch = _SWITCH.get(str(cluster.value).lower()) if cluster and cluster.plain else None
    steps = _steps(top["steps"]) if "steps" in top else Spec.steps
    for step in steps:
        if switch is False and step.object_files:
            raise InputError(
                "a cluster step needs a cluster, but cluster is false", step.object_files[0].place
            )
    reported, good = (
        _versions(_given(_fields(top.get(key), key, ("terraform", "providers", "kubernetes"))))
        for key in ("reported", "good")
    )
    return Spec(
        title=" ".join(_text(top["title"], "title").split()) or None if "title" in top else None,
        reported=reported,
        good=good,
        symptom=_patterns(top.get("symptom"), "symptom"),
        accept=_patterns(top.get("accept"), "accept"),
        cluster=switch,
        aws=_SWITCH[_choice(top["aws"], "aws", _SWITCH)] if "aws" in top else None,
        object_files=_object_files(cluster) if switch is None else (),
        steps=steps,
        timeout=_timeout(top["timeout"]) if "timeout" in top else None,
        root=_root(top["root"]) if "root" in top else "",
        root_place=top["root"].place if "root" in top else None,
        var_files=_var_files(top.get("var_files")),
        release_overlays=_release_overlays(top.get("overlays")),
    )


def _release_overlays(node: YamlNode | None) -> tuple[ReleaseOverlaySpec, ...]:
    items = _listed(node)
    if len(items) > MAX_RELEASE_OVERLAYS:
        raise LimitError(f"overlays is past the limit of {MAX_RELEASE_OVERLAYS} entries", items[-1].place)
    overlays = []
    for item in items:
        fields = _given(_fields(item, "an entry of overlays", ("overlay", "terraform", "providers")))
        constraints = _versions(fields)
        if "overlay" not in fields or not (constraints.terraform or constraints.providers):
            example = '{overlay: older, providers: {helm: "< 3"}}'
            raise InputError(f"an entry of overlays needs a folder and releases, as in {example}", item.place)
        overlays.append(ReleaseOverlaySpec(_stated(fields["overlay"], "overlay"), constraints))
    return tuple(overlays)


def _root(node: YamlNode) -> str:
    written = _stated(node, "root").text
    root = resolve("", written)
    if root is None:
        raise InputError(f"the root {written!r} must be a folder inside the repro's folder", node.place)
    return root


def _var_files(node: YamlNode | None) -> tuple[Stated, ...]:
    items = _listed(node)
    if len(items) > MAX_VAR_FILES:
        raise LimitError(f"the repro is past the limit of {MAX_VAR_FILES} variables files", items[-1].place)
    return tuple(_stated(item, "a variables file's name") for item in items)


def _pairs(node: YamlNode | None, what: str) -> dict[str, tuple[YamlNode, YamlNode]]:
    if node is None:
        return {}
    if not isinstance(node.value, dict):
        raise InputError(f"{what} must be a mapping: name, colon, space, value", node.place)
    return node.value


def _fields(node: YamlNode | None, what: str, known: Collection[str]) -> dict[str, YamlNode]:
    pairs = _pairs(node, what)
    for name, (key, _) in pairs.items():
        if name not in known:
            hint = suggestion(name, known, f"it takes {', '.join(known)}")
            if name in _ADVICE:
                hint = "; " + _ADVICE[name].format(name)
            elif name.partition(":")[0] in known:
                hint = "; put a space after the colon"
            raise InputError(f"unknown key {name!r} in {what}{hint}", key.place)
    return {name: value for name, (_, value) in pairs.items()}


def _given(fields: dict[str, YamlNode]) -> dict[str, YamlNode]:
    """A key with nothing after it counts as left out."""
    return {name: node for name, node in fields.items() if not node.is_null}


def _listed(node: YamlNode | None) -> list[YamlNode]:
    """One value stands for a list of one."""
    if node is None or node.is_null:
        return []
    return node.value if isinstance(node.value, list) else [node]


def _text(node: YamlNode, what: str) -> str:
    if not isinstance(node.value, str):
        raise InputError(
            f"{what} must be text; put quotes around it if it holds ': ' or brackets", node.place
        )
    if "\0" in node.value:
        raise InputError(f"{what} holds a NUL character", node.place)
    return node.value


def _stated(node: YamlNode, what: str) -> Stated:
    text = _text(node, what).strip()
    if not text or node.is_null:
        raise InputError(f"{what} is empty", node.place)
    return Stated(text, node.place)


def _choice(node: YamlNode, what: str, choices: Collection[_Word], advice: str = "") -> _Word:
    text = _text(node, what).strip()
    for choice in choices:
        if choice == text.lower():
            return choice
    hint = suggestion(text, choices, f"use one of {', '.join(choices)}{advice}")
    raise InputError(f"unknown {what} {text!r}{hint}", node.place)


def _versions(fields: Mapping[str, YamlNode]) -> Versions:
    terraform, kubernetes = (
        _stated(fields[name], f"the {name} version") if name in fields else None
        for name in ("terraform", "kubernetes")
    )
    providers = _pairs(fields.get("providers"), "providers").items()
    versions = {name: _stated(node, f"the version of {name}") for name, (_, node) in providers}
    return Versions(terraform, versions, kubernetes)


def _timeout(node: YamlNode) -> float:
    text = _text(node, "timeout")
    number = re.fullmatch(r"([0-9]+(?:\.[0-9]+)?) ?s?", text.strip())
    seconds = float(number[1]) if number else 0
    if not seconds:
        raise InputError(f"timeout must be a number of seconds above 0, not {text!r}", node.place)
    if seconds > MAX_TIMEOUT:
        raise LimitError(f"timeout is past the limit of {MAX_TIMEOUT:,} seconds", node.place)
    return int(seconds) if seconds == int(seconds) else seconds  # 120.0 has another digest than 120


def _patterns(node: YamlNode | None, what: str) -> tuple[Pattern, ...]:
    return tuple(_pattern(item, what) for item in _listed(node))


def _pattern(node: YamlNode, what: str) -> Pattern:
    if not isinstance(node.value, dict):
        return Pattern(_stated(node, what).text)
    if list(node.value) != ["regex"]:
        hint = suggestion(next(iter(node.value), ""), ["regex"], "put quotes around text that holds ': '")
        raise InputError(f"{what} must be text or {{regex: ...}}{hint}", node.place)
    node = node.value["regex"][1]
    regex = _text(node, "regex").rstrip("\n")

    import re2

    options = re2.Options()
    options.log_errors = False
    try:
        matches_anything = re2.compile(regex, options).search("")
    except re2.error as error:
        reason = error.args[0].decode(errors="replace")
        raise InputError(f"the regex is not valid RE2: {reason}", node.place) from None
    if matches_anything:
        raise InputError(f"the {what} regex is empty or matches empty text, so it tells nothing", node.place)
    return Pattern(regex, is_regex=True)


def _object_files(node: YamlNode | None) -> tuple[Stated, ...]:
    for item in _listed(node):
        if isinstance(item.value, dict):
            raise InputError("cluster takes the names of files that hold objects", item.place)
    return tuple(_stated(item, "a cluster file's name") for item in _listed(node))


def _steps(node: YamlNode) -> tuple[StepSpec, ...]:
    items = _listed(node)
    if len(items) > MAX_STEPS:
        raise LimitError(f"the repro is past the limit of {MAX_STEPS} steps", items[MAX_STEPS].place)
    steps = tuple(_step(item) for item in items)
    if all(spec.step.kind == "cluster" for spec in steps):
        raise InputError("no step runs Terraform; leave steps out to run a plan", node.place)
    return steps


def _step(node: YamlNode) -> StepSpec:
    if isinstance(node.value, str):
        return StepSpec(Step(_run(node)))
    fields = _given(_fields(node, "a step", _STEP_KEYS))
    kinds = [name for name in _STEP_KINDS if name in fields]
    if len(kinds) != 1:
        found = f", not {' and '.join(kinds)}" if kinds else ""
        raise InputError(f"a step needs one of run, command or cluster{found}", node.place)
    if "cluster" in fields:
        if extra := [name for name in fields if name != "cluster"]:
            raise InputError(f"a cluster step takes no {extra[0]}", fields[extra[0]].place)
        if not (files := _object_files(fields["cluster"])):
            raise InputError("this cluster step names no file", node.place)
        return StepSpec(Step("cluster"), object_files=files)

    kind = _run(fields["run"]) if "run" in fields else "command"
    forbid = [_choice(item, "action", get_args(Action)) for item in _listed(fields.get("forbid"))]
    if forbid and kind in ("validate", "command"):
        raise InputError(f"forbid looks at a plan, and a {kind} step makes none", fields["forbid"].place)
    variables = _pairs(fields.get("vars"), "vars")
    step = Step(
        kind,
        command=_command(fields["command"]) if kind == "command" else (),
        vars={name: _variable(value) for name, (_, value) in variables.items()},
        env=_environment(fields.get("env")),
        forbid=tuple(sorted(set(forbid))),
        expect=_choice(fields["expect"], "expect", get_args(Expect)) if "expect" in fields else "pass",
    )
    return StepSpec(
        step,
        overlay=_stated(fields["overlay"], "overlay") if "overlay" in fields else None,
        pins=_versions(fields),
        var_places={name: key.place for name, (key, _) in variables.items()},
    )


def _run(node: YamlNode) -> StepKind:
    if node.value == "init":
        raise InputError("init runs by itself, as step 0; leave it out", node.place)
    return _choice(node, "step", RUNS, ", or {command: [...]} for any other Terraform command")


def _command(node: YamlNode) -> tuple[str, ...]:
    if isinstance(node.value, list):
        words = [_text(item, "each word of a command") for item in node.value]
    else:
        try:
            words = shlex.split(_text(node, "command"))
        except ValueError as error:
            raise InputError(f"the command cannot be split into words: {error}", node.place) from None
    if words and words[0] in ("terraform", "tofu"):
        del words[0]
    if not words:
        raise InputError("command is empty", node.place)
    if " " in words[0]:
        raise InputError(f"put commas between the words of {words[0]!r}, or drop the brackets", node.place)
    if words[0].startswith("-chdir"):
        raise InputError("-chdir is not supported: name the root module's folder as root", node.place)
    return tuple(words)


def _variable(node: YamlNode) -> Any:
    value = node.value
    if isinstance(value, dict):
        return {name: _variable(child) for name, (_, child) in value.items()}
    if isinstance(value, list):
        return [_variable(child) for child in value]
    if node.is_null:
        return None
    if node.plain and value in ("true", "false"):
        return value == "true"
    if node.plain and _CANONICAL_NUMBER.fullmatch(value):
        number = float(value) if "." in value else int(value)
        return number if repr(number) == value else value
    return value


def _environment(node: YamlNode | None) -> dict[str, str]:
    pairs = _pairs(node, "env")
    for name, (key, _) in pairs.items():
        if not re.fullmatch(r"[^=\s\0]+", name):
            raise InputError(f"{name!r} cannot name an environment variable; write NAME: value", key.place)
    return {name: _text(value, f"the value of {name}") for name, (_, value) in pairs.items()}
