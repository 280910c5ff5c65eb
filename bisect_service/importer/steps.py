"""The commands that a report lists."""

import re
from dataclasses import dataclass

_SECTION = re.compile(
    r"(?:Steps to Reproduce|Reproduction steps|How to reproduce|To reproduce)\b(.{0,6000}?)"
    r"(?:Expected Behaviou?r|Actual Behaviou?r|Additional Context|Important Factoids|References"
    r"|Debug Output|Debug Logging|Panic Output|Important Facts|\Z)",
    re.IGNORECASE | re.DOTALL,
)
_EVENT = re.compile(
    r"(?:\b(?:terraform|tofu|tf|terragrunt)[ \t]++|(?:^[ \t\d.)*-]{0,9}+|, |\b(?:then|and|run) )`?)"
    r"(?P<run>validate|plan|apply|destroy|refresh)\b"
    r"|(?P<upgrade>\b(?:upgrad|bump|updat|switch|mov)\w{0,4}+(?=[^\n]{0,60}?(?:provider|version|\d\.\d)|,)"
    r"|init -upgrade)"
    r"|(?<![\w.])v?(?P<version>\d{1,3}+\.\d{1,3}+\.\d{1,3}+)",
    re.IGNORECASE | re.MULTILINE,
)
_MAX_RUNS = 8


@dataclass(frozen=True)
class ListedSteps:
    """The commands under "Steps to Reproduce", and any upgrade between them."""

    runs: list[str]
    before_upgrade: int = 0  # how many of them come before an upgrade
    older: str | None = None  # the release that those ran on
    newer: str | None = None
    of_provider: bool = False  # the text speaks of a provider, not only of Terraform


def listed_in(report: str) -> ListedSteps:
    """Reads the report's steps. There are no runs if it has no such section."""
    found = _SECTION.search(report)
    section = found[1] if found else ""
    runs: list[str] = []
    versions: list[str] = []
    before = 0
    for event in _EVENT.finditer(section):
        if event["version"]:
            versions.append(event["version"])
        elif event["upgrade"]:
            before = before or len(runs)
        elif len(runs) < _MAX_RUNS:
            run = event["run"].lower().replace("refresh", "plan")
            # An apply plans first, and a second plan shows nothing new.
            if runs[before:][-1:] in (["plan"], ["validate"]) and run in ("plan", "apply"):
                runs.pop()
            runs.append(run)
    if not before or not versions:
        return ListedSteps(runs)
    distinct = list(dict.fromkeys(versions))
    newer = distinct[1] if distinct[1:] else None
    if before == len(runs):  # the upgrade is the last that is listed, and needs a command to show anything
        runs.append("plan")
    return ListedSteps(runs, before, distinct[0], newer, of_provider="provider" in section.lower())
