"""The commands that a report lists."""

import re
import shlex
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

from bisect_service.importer.mentions import CLUSTER, Mention, clauses_of, mentions_in
from bisect_service.importer.versions import ReportedVersions

_SECTION_START = re.compile(
    r"(?:Steps to Reproduce|Reproduction steps|How to reproduce|To reproduce)\b", re.I
)
_SECTION_END = re.compile(
    r"Expected Behaviou?r|Actual Behaviou?r|Additional (?:Context|Information)|Important Fact|References"
    r"|Debug Output|Debug Logging|Panic Output|\n#{2,3} ",
    re.IGNORECASE,
)
_PROGRAM = r"\b(?:terraform|tofu|tf|terragrunt)[ \t]++"
_COMMAND = re.compile(
    rf"{_PROGRAM}(?P<other>test\b|(?:providers schema|show|output) -json|graph\b|"
    r"(?:import|state mv)(?: ++[^\s`-][^\s`]*+){2}|taint ++[^\s`]++)"
    rf"|(?:{_PROGRAM}|(?:^[ \t\d.)*-]{{0,9}}+|\b(?:then|and|run|re-?)\s?)`?)"
    r"(?P<run>validate|plan|apply|destroy|refresh)\b(?P<destroys> -destroy)?",
    re.IGNORECASE,
)
_IN_PROSE = re.compile(rf"(?:{_PROGRAM}|\brunning `?)(validate|plan|apply|test)\b", re.IGNORECASE)
_UPGRADE = re.compile(
    r"\b(?:upgrad|bump)|\b(?:updat|switch|mov|chang)\w{0,4}+(?=.{0,60}?(?:provider|version|\d\.\d))", re.I
)
_VARIABLE = re.compile(r"""-var[ =]["']?([\w-]++)=(?:"([^"\n]*+)"|([^\s"'`]++))""")
_MAX_RUNS = 8
_MAX_CHARACTERS = 6_000


@dataclass(frozen=True)
class ListedSteps:
    """The commands under "Steps to Reproduce", and any upgrade between them."""

    runs: list[str] = field(default_factory=list)  # each a step's name, or a command such as "test"
    before_upgrade: int = 0  # how many of them come before an upgrade
    older: Mention | None = None  # the release that those ran on
    text: str = ""


def listed_in(report: str, versions: ReportedVersions, providers: Collection[str]) -> ListedSteps:
    """Reads the report's steps. With no such section, the last command that it speaks of is the one."""
    start = _SECTION_START.search(report)
    section = _SECTION_END.split(report[start.end() :][:_MAX_CHARACTERS])[0] if start else ""
    runs: list[str] = []
    before, older = 0, None
    for clause in (clause for line in section.split("\n") for clause in clauses_of(line)):
        said = [versions.placed(each) for each in mentions_in(clause, providers)]
        said = [each for each in said if each.component not in (None, CLUSTER)]
        older = older or next(iter(said), None)
        is_newer = any(
            older and each.component == older.component and each.numbers > older.numbers for each in said
        )
        if is_newer or _UPGRADE.search(clause):
            before = before or len(runs)
        for command in _COMMAND.finditer(clause):
            run = _run_of(command)
            # An apply plans first, and a second plan shows nothing new.
            if runs[before:][-1:] in (["plan"], ["validate"]) and run in ("plan", "apply"):
                runs.pop()
            if run and len(runs) < _MAX_RUNS:
                runs.append(run)
    in_title = (_run_of(each) for each in _COMMAND.finditer(report[:200].partition("\n")[0]) if each["other"])
    runs = runs or list(filter(None, in_title)) or [each.lower() for each in _IN_PROSE.findall(report)[-1:]]
    older = _before_upgrade(older, versions)
    if not (before and older):
        return ListedSteps(runs, text=section)
    if before == len(runs):  # the upgrade is the last that is listed, and needs a command to show anything
        runs.append("plan")
    return ListedSteps(runs, before, older, section)


def variables_in(steps: str) -> dict[str, str]:
    """What the steps' commands give with -var. The last value of each counts."""
    return {name: quoted or bare for name, quoted, bare in _VARIABLE.findall(steps)}


def _run_of(command: re.Match[str]) -> str | None:
    if command["destroys"]:
        return "destroy"
    if command["run"]:
        return command["run"].lower().replace("refresh", "plan")
    try:
        return shlex.join(shlex.split(command["other"]))
    except ValueError:  # a quote is left open
        return None


def _before_upgrade(first: Mention | None, versions: ReportedVersions) -> Mention | None:
    """The first version in the steps if it is older than the one that fails, or else one that works."""
    failing = versions.bad.get(first.component or "") if first else None
    if first and (failing is None or first.numbers < failing.numbers):
        return first
    return next(iter(versions.good.values()), None)


def as_written(steps: list[dict[str, Any]]) -> list[Any]:
    """Steps for repro.yaml, in which one with no options is only its name."""
    return [step["run"] if step.keys() == {"run"} else step for step in steps]
