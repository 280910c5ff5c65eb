"""The releases that a report names."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from bisect_service.domain.revisions import OPENTOFU_PREFIX
from bisect_service.importer.form import answers

_NUMBER = r"v?\.? ?(\d{1,4}+\.\d{1,4}+(?:\.\d{1,4}+)?)"
# What may stand between a label and its version: punctuation, a fence, a constraint's operator.
_BETWEEN = r"(?:[\s:=*`|~>(-]|shell|console|text|bash|sh\b){0,40}+"
_TERRAFORM = re.compile(
    rf"\b(Terraform|OpenTofu)(?: (?:Core |CLI )?version{_BETWEEN}|:{_BETWEEN}| (?=v\d)){_NUMBER}",
    re.IGNORECASE,
)
_KUBERNETES = re.compile(
    rf"\b(?:(?:Kubernetes|k8s|cluster|Server|EKS|GKE|AKS) version|(?:EKS|GKE|AKS)){_BETWEEN}"
    rf'(?:(?:EKS|GKE|AKS|k3s) |version\.Info\{{.{{0,60}}?GitVersion:")?(?=v?\.? ?1\.){_NUMBER}',
    re.IGNORECASE,
)
# The surest first: what a trace names is what failed.
_PRINTED_PROVIDERS = (
    re.compile(r"terraform-provider-([a-z0-9-]{1,40}+)_v(\d{1,4}+\.\d{1,4}+\.\d{1,4}+)"),
    re.compile(rf"\+ provider[ .](?:[\w.-]{{1,60}}+/){{0,2}}([a-z0-9-]{{1,40}}+) {_NUMBER}"),
)
_LABELLED_PROVIDER = re.compile(
    rf"\b([a-z0-9]{{1,40}}+) provider(?: version)?{_BETWEEN}{_NUMBER}", re.IGNORECASE
)
_UNNAMED_PROVIDER = re.compile(
    rf"^[\s*#-]{{0,9}}+provider version{_BETWEEN}{_NUMBER}", re.IGNORECASE | re.MULTILINE
)
# Such as "AWS Provider Version", or "Terraform CLI and Terraform AWS Provider Version" for both.
_QUESTION = re.compile(
    r"(?:Terraform (?P<both>(?:CLI )?and )?(?:Terraform )?)?(?!Terraform )(?P<name>\w++) Provider Versions?"
)
_LEAD_AND_NUMBER = re.compile(rf"(?P<lead>[^\n]{{0,200}}?)(?<![\w.]){_NUMBER}")
_OF_THE_ENGINE = re.compile(r"\b(?:terraform|opentofu|tofu|tf|core)\b(?!.*provider)")
_OF_ANOTHER = re.compile(r"\w/|provider\.\w|cli\b|terragrunt|module")
_WORKS = re.compile(r"(?<!not )(?<!n't )(?<!longer )\b(?:work(?:s|ed|ing)|fine|ok|good)\b", re.IGNORECASE)
_CLAUSE_END = re.compile(r"[\n,;]|\. | but ")


@dataclass(frozen=True)
class ReportedVersions:
    """The versions that a report gives, as it writes them."""

    terraform: str | None
    kubernetes: str | None
    providers: dict[str, str]  # by type, such as kubernetes; "" for a version that names no provider
    labelled: str | None  # the provider that the report's form asks about


def versions_in(text: str) -> ReportedVersions:
    """Finds the versions in a report's text."""
    engine, cluster = _TERRAFORM.search(text), _KUBERNETES.search(text)
    providers: dict[str, str] = {}
    if unnamed := _UNNAMED_PROVIDER.search(text):
        providers[""] = unnamed[1]
    answer = _answer_on_versions(text)
    printed = [found for pattern in _PRINTED_PROVIDERS for found in pattern.findall(text)]
    # A form that asks for two versions at once would read as the label of whichever comes first.
    labelled = _LABELLED_PROVIDER.findall(_QUESTION.sub("", text) if answer.name else text)
    for name, version in [*printed, (answer.name, answer.provider), *labelled]:
        if name and version:
            providers.setdefault(name.lower(), version)
    terraform = answer.terraform
    if engine:
        terraform = OPENTOFU_PREFIX + engine[2] if engine[1].lower() == "opentofu" else engine[2]
    asked = re.search(r"\b([a-z0-9]{1,40}+) provider version:", text, re.IGNORECASE)
    name = answer.name or (asked and asked[1].lower())
    return ReportedVersions(terraform, cluster and cluster[1], providers, name)


class _Answer(NamedTuple):
    """What stands under a heading that asks for a provider's version."""

    name: str | None = None  # the provider's type
    provider: str | None = None
    terraform: str | None = None


def _answer_on_versions(text: str) -> _Answer:
    """Of several versions of the provider, the newest that is not said to work is taken."""
    for heading, answer in answers(text):
        if not (question := _QUESTION.fullmatch(heading)):
            continue
        name, of_provider, of_terraform = question["name"].lower(), [], []
        for lead, version in _failing_versions(answer[:2000]):
            if re.search(rf"\b{name}\b(?!.cli)", lead):
                of_provider.append(version)
            elif _OF_THE_ENGINE.search(lead):
                of_terraform.append(OPENTOFU_PREFIX + version if "tofu" in lead else version)
            elif not _OF_ANOTHER.search(lead):
                could_be_terraform = question["both"] and "provider" not in lead and _numbers(version) < [2]
                (of_terraform if could_be_terraform else of_provider).append(version)
        return _Answer(name, max(of_provider, key=_numbers, default=None), next(iter(of_terraform), None))
    return _Answer()


def _failing_versions(answer: str) -> Iterator[tuple[str, str]]:
    """Each version that is not said to work, after the words that lead up to it."""
    for clause in _CLAUSE_END.split(answer):
        if not _WORKS.search(clause):
            yield from _LEAD_AND_NUMBER.findall(clause.lower())


def _numbers(version: str) -> list[int]:
    return [int(part) for part in version.split(".")]
