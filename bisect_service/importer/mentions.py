"""Finds each version number in a report, with what it is a version of and whether it is said to work."""

import re
from collections.abc import Collection, Iterator
from enum import IntEnum
from typing import NamedTuple

from bisect_service.domain.components import OPENTOFU, TERRAFORM
from bisect_service.importer.form import answers

CLUSTER = "cluster"
SOME_PROVIDER = "provider"  # the text does not say which
_OTHER = "other"  # something that no run has a release of, such as a chart

_NUMBER = re.compile(
    r'(?<![\w./@<#"-])(?<!< )(?<!~> )(?<!>= )'
    r"(?P<v>[vV]\.? ?)?(?P<number>\d{1,4}+\.\d{1,4}+(?:\.\d{1,4}+)?)(?:\.x)?+"
    r"(?![\w%/]|\.\d)(?:-[\w.]{1,30}+)?+"
)
_PLUGIN_FILE = re.compile(r"terraform-provider-([a-z0-9-]{1,40}+)_v(\d{1,4}+\.\d{1,4}+\.\d{1,4}+)")
_NOT_PROSE = re.compile(r'^\s*+(?:[│╷╵]|[#~+-]?\s*+"?[\w.-]++"?\s*+=)|\.go:\d|\[(?:DEBUG|TRACE|INFO)\]')
_CLAUSE_END = re.compile(r"[,;]|\. | (?:but|while|whereas|however) ")
_SOURCE = re.compile(r"(?:[\w.-]{1,60}+/|provider[.-])([a-z][a-z0-9-]{0,40}+)(?!/)")
_WORD = re.compile(r"[a-z][a-z0-9-]*+")
_LABELS = {
    **dict.fromkeys(("terraform", "tf", "core"), TERRAFORM),
    **dict.fromkeys(("opentofu", "tofu"), OPENTOFU),
    **dict.fromkeys(("k8s", "cluster", "server", "eks", "gke", "aks", "k3s", "minikube"), CLUSTER),
    **dict.fromkeys(("provider", "providers", "plugin"), SOME_PROVIDER),
    **dict.fromkeys(("client", "kustomize", "terragrunt", "module", "chart", "go", "python"), _OTHER),
    **dict.fromkeys(("ubuntu", "windows", "macos", "docker", "operator", "sdk", "framework"), _OTHER),
}
_LABEL_AFTER = re.compile(r"\W{0,3}(?:of (?:the |this )?(?:\w++ )?)?(provider|cluster)\b(?!\W++(?:v|\d|reg))")
_WORKS = re.compile(
    r"\b(?:work(?:s|ed|ing)|fine|ok|good|clean(?:ly)?|succe\w++|revert\w*+|downgrad\w++|was possible|fixed in"
    r"|(?:roll\w*+|went|go|going) back|pinn?(?:ed|ing)?"
    r"|(?:no|without) (?:\w++ )?(?:trouble|issue|problem|error)s?"
    r"|(?:did|does)(?: not|n't) (?:happen|occur|appear))\b"
)
_DOES_NOT_WORK = re.compile(r"(?:\bnot|n't|longer|stop(?:s|ped)?) (?:\w++ )?work|\b(?:fails?|broke\w?|crash)")
_JOINS_A_MOVE = re.compile(r"\W{0,4}(?:to|->|=>|→)\W{1,4}(?:\w++\W{1,3}){0,2}")
_MAX_LINE = 2_000


class Certainty(IntEnum):
    """How surely a mention is the version that failed. Lower is surer."""

    TRACE = 0  # a plugin's file name in a stack trace
    PRINTED = 1  # the output of `terraform version`
    ASKED = 2  # the answer to a form's question, or a labelled line
    PROSE = 3


class Mention(NamedTuple):
    """One version in a report."""

    component: str | None  # a provider's type, or one of this module's names. None if the text does not say
    version: str
    certainty: Certainty
    works: bool = False

    @property
    def numbers(self) -> list[int]:
        return [int(part) for part in self.version.split(".")]


def mentions_in(text: str, providers: Collection[str]) -> list[Mention]:
    """Every version in the text, in order. `providers` are the types that it may speak of."""
    found = [Mention(name, version, Certainty.TRACE) for name, version in _PLUGIN_FILE.findall(text)]
    for heading, answer in answers(text):
        asked = _asked_by(heading, providers)
        caption = ""
        for line in answer.split("\n"):
            line = line[:_MAX_LINE].lower()
            if _NOT_PROSE.search(line):
                continue
            own = [each for clause in clauses_of(line) for each in _in_clause(clause, caption, providers)]
            found += [_as_answer(each, asked) for each in _with_lists(own)]
            if not own and line.strip() and not line.lstrip().startswith(("```", "on ", "$")):
                caption = line if line.rstrip("* ").endswith(":") else ""
    return [each for each in found if each.component != _OTHER]


def clauses_of(line: str) -> list[str]:
    return _CLAUSE_END.split(line)


def _in_clause(clause: str, caption: str, providers: Collection[str]) -> list[Mention]:
    """`caption` is an earlier line, such as "It works on:", that may speak for the clause."""
    works = _says_it_works(clause) or _says_it_works(caption)
    found: list[Mention] = []
    position = 0
    for number in _NUMBER.finditer(clause):
        lead, position = clause[position : number.start()], number.end()
        version = number["number"]
        label = _label_in(lead, version, providers)
        if label is None and (after := _LABEL_AFTER.match(clause, position)):
            label = _LABELS[after[1]]
        elif label is None and not found and not _WORD.search(lead):
            label = _label_in(caption, version, providers)
        is_sure = label or works or number["v"] or version.count(".") == 2 or not _WORD.search(clause)
        if not is_sure:
            continue
        mention = _plausible(Mention(label, version, _certainty(lead, label), works))
        if found and _JOINS_A_MOVE.fullmatch(lead):  # "from A to B", whichever way it went
            move = [found.pop(), mention]
            component = move[0].component or mention.component
            older, newer = sorted(move, key=lambda each: each.numbers)
            found.append(older._replace(component=component, works=True))
            mention = newer._replace(component=component, works=False)
        found.append(mention)
    return found


def _says_it_works(clause: str) -> bool:
    return bool(_WORKS.search(clause)) and not _DOES_NOT_WORK.search(clause)


def _label_in(lead: str, version: str, providers: Collection[str]) -> str | None:
    """What the words before a number say it is a version of. The nearest word counts."""
    lead = lead[-200:]
    if sources := _SOURCE.findall(lead):
        return str(sources[-1])
    words = _WORD.findall(lead)
    named = [word for word in words if word in providers and word != TERRAFORM]
    is_provider = "provider" in words
    for index, word in reversed(list(enumerate(words))):
        if word == "kubernetes" and not is_provider and version.startswith("1."):
            return CLUSTER
        if word == "helm" and not is_provider and words[index + 1 : index + 2] in (["version"], ["cli"]):
            return _OTHER
        if word in named:
            return str(word)
        if label := _LABELS.get(word):
            return str(named[-1]) if label == SOME_PROVIDER and named else label
    return None


def _certainty(lead: str, label: str | None) -> Certainty:
    words = _WORD.findall(lead)
    if lead.lstrip("` ").startswith("+ provider") or (words in ([TERRAFORM], [OPENTOFU]) and ":" not in lead):
        return Certainty.PRINTED
    is_labelled = label and len(words) <= 6 and (":" in lead or "version" in words[-1:])
    return Certainty.ASKED if is_labelled else Certainty.PROSE


def _plausible(mention: Mention) -> Mention:
    """Takes back a label that the number rules out, as in "terraform apply with 3.1.0"."""
    major = mention.numbers[0]
    if mention.component == TERRAFORM and 11 <= major <= 15:  # as people said 0.14.3
        return mention._replace(version="0." + ".".join(mention.version.split(".")[:2]))
    if mention.component in (TERRAFORM, OPENTOFU, CLUSTER) and major > 1:
        return mention._replace(component=None, certainty=Certainty.PROSE)
    return mention


def _with_lists(mentions: list[Mention]) -> Iterator[Mention]:
    """A number with no label is of the same thing as the one before it, if their first parts are near."""
    previous = None
    for mention in mentions:
        if previous and not mention.component and abs(previous.numbers[0] - mention.numbers[0]) <= 1:
            mention = _plausible(mention._replace(component=previous.component))
        previous = mention
        yield mention


def _asked_by(heading: str, providers: Collection[str]) -> list[str]:
    """What a heading asks for the version of: an engine, a provider or both."""
    words = _WORD.findall(heading.lower())
    if not {"version", "versions"} & set(words):
        return []
    asks_for_provider = "provider" in words
    engines = [word for word in words if word in (TERRAFORM, OPENTOFU)][:1]
    if asks_for_provider and "and" not in words:  # in "Terraform AWS Provider Version"
        engines = []
    before = words[words.index("provider") - 1] if asks_for_provider else ""
    provider = before if before in providers and before != TERRAFORM else SOME_PROVIDER
    return [*engines, provider] if asks_for_provider else engines


def _as_answer(mention: Mention, asked: list[str]) -> Mention:
    """The mention as it reads under a heading that asks for these versions."""
    if not asked:
        return mention
    component = mention.component
    if component is None:
        component = asked[0] if mention.numbers[0] <= 1 else asked[-1]
    elif component == SOME_PROVIDER and asked[-1] not in (TERRAFORM, OPENTOFU):
        component = asked[-1]
    certainty = min(mention.certainty, Certainty.ASKED)
    return _plausible(mention._replace(component=component, certainty=certainty))
