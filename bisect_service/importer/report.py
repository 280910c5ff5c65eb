"""All that a report says, before any file is written."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass

from bisect_service.domain.draft import Symptom
from bisect_service.domain.errors import InputError
from bisect_service.importer.checks import Check, check_for
from bisect_service.importer.extract import Pasted, find_pasted
from bisect_service.importer.issue import read_issue
from bisect_service.importer.lexing import code_only
from bisect_service.importer.mentions import mentions_in
from bisect_service.importer.providers import CLOUDS, CLUSTER_CLIENTS, OFFLINE, provider_of
from bisect_service.importer.steps import ListedSteps, listed_in, variables_in
from bisect_service.importer.symptom import symptom_in
from bisect_service.importer.versions import ReportedVersions, provider_of_form, versions_among

_VARIABLES_FILE = "steps.auto.tfvars"
_MAX_COMMENTS_WITH_CODE = 10


@dataclass(frozen=True)
class BugReport:
    """A report's text, and what was found in it."""

    text: str
    pasted: Pasted
    versions: ReportedVersions
    listed: ListedSteps
    symptom: Symptom
    check: Check | None
    target: str | None  # the type of the provider that it is about, such as kubernetes
    subjects: set[str]  # the providers that are kept even if they need a cloud: its target, and its form's
    is_from_comment: bool  # the code is a comment's


def readings_of(text: str) -> Iterator[BugReport]:
    """The report with its own code, and then with that of each comment. Raises InputError if none has any."""
    issue = read_issue(text)
    own = find_pasted(issue.body)
    found = 0
    for comment in ["", *issue.comments]:
        pasted = find_pasted(comment) if comment else own
        if (pasted.blocks or pasted.json or pasted.tests) and found <= _MAX_COMMENTS_WITH_CODE:
            found += 1
            yield _report(issue.body, comment, pasted)
    if not found:
        seen = f"; it lacks {own.unreadable[0]}" if own.unreadable else ""
        raise InputError(f"the report has no Terraform configuration{seen}. Paste the .tf files into it")


def _report(body: str, comment: str, pasted: Pasted) -> BugReport:
    """What the body says comes first. A comment that gives the code may add to it."""
    text = f"{body}\n\n## Comment\n\n{comment}" if comment else body
    words = {word for block in pasted.blocks for word in re.findall(r"[\w-]++", code_only(block.text))}
    symptom = symptom_in(body, words)
    if comment and not symptom.is_stated:
        symptom = symptom_in(comment, words)
    check = None if symptom.is_stated else check_for(text, pasted.blocks)

    providers = {*OFFLINE, *CLOUDS, *filter(None, (provider_of(block.head) for block in pasted.blocks))}
    of_form = provider_of_form(text, providers)
    target = symptom.provider or of_form or _likely_provider(pasted)
    versions = versions_among(mentions_in(text, providers), target, "tofu" in text.lower())
    listed = listed_in(text, versions, providers)
    if given := variables_in(listed.text):
        pasted.files[_VARIABLES_FILE] = "".join(
            f"{name} = {json.dumps(value)}\n" for name, value in given.items()
        )
    return BugReport(
        text=text,
        pasted=pasted,
        versions=versions,
        listed=listed,
        symptom=check.symptom if check else symptom,
        check=check,
        target=target,
        subjects={name for name in (target, of_form) if name},
        is_from_comment=bool(comment),
    )


def _likely_provider(pasted: Pasted) -> str | None:
    """The provider that a report is about, where only its code tells.

    Beside a client of a cluster, a cloud is most often just where that cluster runs.
    """
    heads = [block.head for block in pasted.blocks]
    used = {provider_of(head) for head in heads}
    resources = (provider_of(head) for head in heads if not head.startswith("provider "))
    if used.isdisjoint(CLUSTER_CLIENTS) and (
        cloud := next((each for each in resources if each in CLOUDS), None)
    ):
        return cloud
    used &= OFFLINE - {"terraform"}
    return used.pop() if len(used) == 1 else None
