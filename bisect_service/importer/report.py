"""All that a report says, before any file is written."""

import re
from dataclasses import dataclass

from bisect_service.domain.draft import Symptom
from bisect_service.domain.errors import InputError
from bisect_service.importer.extract import Pasted, find_pasted
from bisect_service.importer.form import without_comments
from bisect_service.importer.placeholders import AWS, CLUSTER_CLIENTS, OFFLINE, provider_of
from bisect_service.importer.steps import ListedSteps, listed_in
from bisect_service.importer.symptom import symptom_in
from bisect_service.importer.versions import ReportedVersions, versions_in
from bisect_service.outcome.text import strip_colour

_CLOUDS = (AWS, "google", "azurerm", "azuread")
_HTML_COMMENT = re.compile(r"<!--.*?(?:-->|\Z)", re.DOTALL)


@dataclass(frozen=True)
class BugReport:
    """A report's text, and what was found in it."""

    text: str
    pasted: Pasted
    versions: ReportedVersions
    listed: ListedSteps
    symptom: Symptom
    target: str | None  # the type of the provider that it is about, such as kubernetes

    @property
    def subjects(self) -> set[str]:
        """The providers that are kept even if they need a cloud: its target, and the one of its form."""
        return {name for name in (self.target, self.versions.labelled) if name}

    @property
    def upgrades_provider(self) -> bool:
        """Whether an upgrade among the listed steps is that of the provider, and not of Terraform."""
        if not self.target:
            return False
        reported, older = self.versions.providers.get(self.target, ""), self.listed.older or ""
        return self.listed.of_provider or reported.partition(".")[0] == older.partition(".")[0]


def parse_report(text: str) -> BugReport:
    """Finds the parts of a report. Raises InputError if it has no Terraform configuration."""
    whole = _cleaned(text)
    for part in (without_comments(whole), whole):
        pasted = find_pasted(part)
        if pasted.blocks or pasted.json:
            versions, symptom = versions_in(part), symptom_in(part)
            target = symptom.provider or versions.labelled or _likely_provider(pasted)
            return BugReport(part, pasted, versions, listed_in(part), symptom, target)
    seen = f"; it lacks {pasted.unreadable[0]}" if pasted.unreadable else ""
    raise InputError(f"the report has no Terraform configuration{seen}. Paste the .tf files into it")


def _cleaned(text: str) -> str:
    text = strip_colour(text.replace("\r\n", "\n").replace("\r", "\n"))
    return _HTML_COMMENT.sub("", text.replace("\xa0", " ").lstrip("\ufeff"))


def _likely_provider(pasted: Pasted) -> str | None:
    """The provider that a report is about, where only its code tells.

    Beside a client of a cluster, a cloud is most often just where that cluster runs.
    """
    used = {provider_of(block) for block in pasted.blocks}
    resources = (provider_of(block) for block in pasted.blocks if not block.head.startswith("provider "))
    if used.isdisjoint(CLUSTER_CLIENTS) and (
        cloud := next((each for each in resources if each in _CLOUDS), None)
    ):
        return cloud
    used &= OFFLINE - {"terraform"}
    return used.pop() if len(used) == 1 else None
