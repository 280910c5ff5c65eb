"""Writes a draft's repro.yaml."""

import re
from typing import Any

from bisect_service.domain.components import TERRAFORM
from bisect_service.domain.errors import InputError
from bisect_service.domain.revisions import OPENTOFU_PREFIX
from bisect_service.importer.configuration import OVERLAY
from bisect_service.importer.form import is_heading
from bisect_service.importer.mentions import CLUSTER, SOME_PROVIDER, Mention
from bisect_service.importer.notes import Notes
from bisect_service.importer.providers import CLUSTER_CLIENTS
from bisect_service.importer.report import BugReport
from bisect_service.importer.steps import as_written
from bisect_service.outcome.text import flatten, shorten
from bisect_service.repro.load import load_repro
from bisect_service.repro.model import Files
from bisect_service.repro.secrets.conceal import masked_text
from bisect_service.repro.spec_editor import as_yaml

NO_SYMPTOM = "The error's text. Until `symptom` is set, any failure counts as the bug."

_STEPS = ("validate", "plan", "apply", "destroy")
_NOT_A_TITLE = re.compile(r"^\W|[{}=]|(?i:version)")
_AFTER_UPGRADE = re.compile(r"\b(?:upgrad|bump)", re.IGNORECASE)
_LASTING_DIFF = re.compile(
    r"\b(?:perpetual|perma-?diff|over and over|keeps? re-?apply"
    r"|(?:always|keeps?|constantly) (?:\w++ ){0,2}(?:diff|drift|chang|updat|recreat|replac)"
    r"|(?:diff|drift|chang|updat|recreat|replac)\w*+ (?:\w++ ){0,3}(?:every|each) (?:plan|apply|run|time))",
    re.IGNORECASE,
)


def steps_for(report: BugReport, is_edited: bool, notes: Notes) -> list[Any]:
    """The steps as repro.yaml writes them."""
    symptom = report.symptom
    is_lasting_diff = not symptom.is_stated and bool(_LASTING_DIFF.search(report.text))
    runs = _commands(report, is_edited or is_lasting_diff, notes)
    steps: list[dict[str, Any]] = [{"run" if run in _STEPS else "command": run} for run in runs]
    if symptom.drift == "replace":
        steps[-1] = {"run": "plan", "forbid": ["replace"]}
    elif symptom.drift or is_lasting_diff:
        steps[-1] = {"run": "converged"}
    elif symptom.passes_wrongly:
        steps[-1]["expect"] = "error"
    if is_edited:
        steps[-1]["overlay"] = OVERLAY
    count, older = report.listed.before_upgrade, report.listed.older
    if not older and symptom.drift and _AFTER_UPGRADE.search(report.text):
        count, older = len(steps) - 1, next(iter(report.versions.good.values()), None)
    for step in steps[: min(count, len(steps) - 1)]:
        step |= _stated(report, [older]) if older else {}
    return as_written(steps)


def spec_file(report: BugReport, files: Files, cluster: list[str], steps: list[Any], notes: Notes) -> bytes:
    """The repro.yaml for these files. `cluster` names those whose objects the cluster starts with."""
    sources = _providers_of(files, report)
    used = {TERRAFORM, *map(_type_of, sources)}
    spec = {
        "title": _title(report),
        "reported": _reported(report, sources, notes),
        "good": _stated(report, [each for name, each in report.versions.good.items() if name in used]),
        "symptom": report.symptom.text,
        "cluster": cluster,
        "steps": [_without_unused_pin(step, used) for step in steps],
    }
    if not report.symptom.is_stated:
        notes.missing.append(NO_SYMPTOM)
    return as_yaml({key: value for key, value in spec.items() if value}).encode()


def _commands(report: BugReport, needs_state: bool, notes: Notes) -> list[str]:
    """The listed commands, unless the failure could not come from those."""
    symptom, runs = report.symptom, report.listed.runs
    if report.pasted.tests and ("test" in runs or not runs):
        return ["test"]
    if (symptom.at_read or symptom.drift or needs_state) and "apply" not in runs[:-1]:
        last = "apply" if symptom.at_apply or (needs_state and runs[-1:] != ["plan"]) else "plan"
        notes.assumed.append("The failure needs an object that exists, so an apply comes first.")
        return ["apply", last]
    if symptom.at_apply and "apply" not in runs:
        notes.assumed.append("The failure comes during apply, so that is the step.")
        return ["apply"]
    if "test" in runs:
        notes.missing.append("The test file that the steps run.")
    return [run for run in runs if run != "test"] or ["plan"]


def _providers_of(files: Files, report: BugReport) -> list[str]:
    """The sources of the providers that the files use. The one that the report is about is first."""
    try:
        sources = list(load_repro(files).providers)
    except InputError:
        sources = [f"hashicorp/{report.target}"] if report.target else []
    return sorted(sources, key=lambda source: _type_of(source) != report.target)


def _reported(report: BugReport, sources: list[str], notes: Notes) -> dict[str, Any]:
    stated, providers = report.versions.bad, {}
    for source in sources:
        # A version that names no provider goes to the first.
        unnamed = stated.get(SOME_PROVIDER) if source == sources[0] else None
        if mention := stated.get(_type_of(source), unnamed):
            providers[source] = mention.version
        else:
            notes.assumed.append(f"No version of {source} is given; the newest that is allowed is used.")
    if TERRAFORM not in stated:
        notes.assumed.append("No Terraform version is given; the newest that is allowed is used.")
    reported = _stated(report, [stated[TERRAFORM]] if TERRAFORM in stated else [])
    if report.versions.is_opentofu:
        reported.setdefault("terraform", f"{OPENTOFU_PREFIX}latest")
    if providers:
        reported["providers"] = providers
    if CLUSTER in stated and any(_type_of(source) in CLUSTER_CLIENTS for source in sources):
        reported["kubernetes"] = stated[CLUSTER].version
    return reported


def _stated(report: BugReport, mentions: list[Mention]) -> dict[str, Any]:
    """Versions under the keys `terraform` and `providers`."""
    versions = {each.component: report.versions.label(each) for each in mentions}
    stated = {"terraform": versions.pop(TERRAFORM, None), "providers": versions}
    return {key: value for key, value in stated.items() if value}


def _without_unused_pin(step: Any, used: set[str]) -> Any:
    if isinstance(step, str) or step.get("providers", {}).keys() <= used:
        return step
    return {key: value for key, value in step.items() if key != "providers"}


def _type_of(source: str) -> str:
    return source.rpartition("/")[2]


def _title(report: BugReport) -> str | None:
    """The report's first line if it reads like a title, or else the symptom."""
    line = flatten(report.text.lstrip()[:300].partition("\n")[0])
    first = line.removeprefix("# ").removeprefix("[Bug]:").strip()
    is_marked = line.startswith("# ") and not line.endswith((".tf", ".hcl"))
    if (
        first
        and not is_heading(line)
        and (is_marked or (len(first) < 200 and not _NOT_A_TITLE.search(first)))
    ):
        return shorten(masked_text(first), 120)
    return report.symptom.text
