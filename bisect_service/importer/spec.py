"""Writes a draft's repro.yaml."""

import re
from typing import Any

from bisect_service.domain.errors import InputError
from bisect_service.importer.configuration import OVERLAY
from bisect_service.importer.form import is_heading
from bisect_service.importer.notes import Notes
from bisect_service.importer.placeholders import CLUSTER_CLIENTS
from bisect_service.importer.report import BugReport
from bisect_service.outcome.text import flatten, shorten
from bisect_service.repro.load import load_repro
from bisect_service.repro.model import Files
from bisect_service.repro.spec_editor import as_yaml

_NOT_A_TITLE = re.compile(r"^\W|[{}=]|(?i:version)")


def steps_for(report: BugReport, has_overlay: bool, notes: Notes) -> list[Any]:
    """The steps as repro.yaml writes them."""
    listed = report.listed
    steps: list[dict[str, Any]] = [{"run": run} for run in _commands(report, notes)]
    if report.symptom.drift == "replace":
        steps[-1] = {"run": "plan", "forbid": ["replace"]}
    elif report.symptom.drift:
        steps[-1] = {"run": "converged"}
    if has_overlay:
        steps[-1]["overlay"] = OVERLAY
    for step in steps[: listed.before_upgrade]:
        if report.upgrades_provider:
            step["providers"] = {report.target: listed.older}
        else:
            step["terraform"] = listed.older
    return [step["run"] if len(step) == 1 else step for step in steps]


def spec_file(report: BugReport, files: Files, cluster: list[str], steps: list[Any], notes: Notes) -> bytes:
    """The repro.yaml for these files. `cluster` names those whose objects the cluster starts with."""
    spec = {
        "title": _title(report),
        "reported": _reported(report, files, notes),
        "symptom": report.symptom.text,
        "cluster": cluster,
        "steps": steps,
    }
    if not report.symptom.text and not report.symptom.drift:
        notes.missing.append("The error's text. Until `symptom` is set, any failure counts as the bug.")
    return as_yaml({key: value for key, value in spec.items() if value}).encode()


def _commands(report: BugReport, notes: Notes) -> list[str]:
    """The listed commands, unless the failure could not come from those."""
    symptom, runs = report.symptom, report.listed.runs
    if (symptom.at_read or symptom.drift) and "apply" not in runs[:-1]:
        notes.assumed.append("The failure needs an object that exists, so the steps are apply, then plan.")
        return ["apply", "plan"]
    if symptom.at_apply and "apply" not in runs:
        notes.assumed.append("The failure comes during apply, so that is the step.")
        return ["apply"]
    if not runs:
        notes.assumed.append("The report lists no commands; one plan is run.")
        return ["plan"]
    return runs


def _reported(report: BugReport, files: Files, notes: Notes) -> dict[str, Any]:
    try:
        sources = list(load_repro(files).providers)
    except InputError:
        sources = [f"hashicorp/{report.target}"] if report.target else []
    providers = {}
    # The first provider in repro.yaml is the one under test.
    for source in sorted(sources, key=lambda source: _type_of(source) != report.target):
        if version := _provider_version(report, _type_of(source), is_first=source == sources[0]):
            providers[source] = version
        else:
            notes.assumed.append(f"No version of {source} is given; the newest that is allowed is used.")
    if not report.versions.terraform:
        notes.assumed.append("No Terraform version is given; the newest that is allowed is used.")
    reported = {"terraform": report.versions.terraform, "providers": providers}
    if any(_type_of(source) in CLUSTER_CLIENTS for source in sources):
        reported["kubernetes"] = report.versions.kubernetes
    return {key: value for key, value in reported.items() if value}


def _provider_version(report: BugReport, name: str, is_first: bool) -> str | None:
    """A provider's version. One that names no provider goes to the first that the configuration uses."""
    stated = report.versions.providers
    if name in stated:
        return stated[name]
    if is_first and "" in stated:
        return stated[""]
    return report.listed.newer if name == report.target and report.upgrades_provider else None


def _type_of(source: str) -> str:
    return source.rpartition("/")[2]


def _title(report: BugReport) -> str | None:
    """The report's first line if it reads like a title, or else the symptom."""
    first = flatten(report.text.lstrip()[:300].partition("\n")[0]).removeprefix("# ")
    first = first.removeprefix("[Bug]: ")
    if first and len(first) < 200 and not (_NOT_A_TITLE.search(first) or is_heading(first)):
        return shorten(first, 120)
    return report.symptom.text
