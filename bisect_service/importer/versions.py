"""The releases on which a report says that its bug shows, and those on which it does not."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass

from bisect_service.domain.components import OPENTOFU, TERRAFORM
from bisect_service.domain.revisions import OPENTOFU_PREFIX
from bisect_service.importer.mentions import CLUSTER, SOME_PROVIDER, Certainty, Mention

_ASKED_PROVIDER = re.compile(r"\b([a-z0-9]{1,40}+) provider versions?(?::|[ \t]*+$)", re.I | re.MULTILINE)


@dataclass(frozen=True)
class ReportedVersions:
    """The versions that a report gives, by `terraform`, `cluster` or a provider's type."""

    bad: dict[str, Mention]
    good: dict[str, Mention]  # each is older than the bad one, if that is known
    target: str | None  # the provider that a number with no name is taken to be of
    is_opentofu: bool

    def label(self, mention: Mention) -> str:
        """A version as repro.yaml writes it."""
        is_marked = mention.component == TERRAFORM and self.is_opentofu
        return OPENTOFU_PREFIX * is_marked + mention.version

    def placed(self, mention: Mention) -> Mention:
        """The mention with a component, from its number where the text names none."""
        return _placed(mention, self.bad, self.target)


def provider_of_form(text: str, providers: Collection[str]) -> str | None:
    """The provider whose version the report's form asks for."""
    asked = (name.lower() for name in _ASKED_PROVIDER.findall(text))
    return next((name for name in asked if name in providers and name != TERRAFORM), None)


def versions_among(mentions: list[Mention], target: str | None, speaks_of_opentofu: bool) -> ReportedVersions:
    """Chooses among a report's versions. `target` is the provider that it is about."""
    engines = [each for each in mentions if each.component in (TERRAFORM, OPENTOFU)]
    surest = min(engines, key=lambda each: (each.works, each.certainty), default=None)
    is_opentofu = surest.component == OPENTOFU if surest else speaks_of_opentofu
    other_engine = TERRAFORM if is_opentofu else OPENTOFU
    mentions = [each for each in mentions if each.component != other_engine]

    named = _failing(_placed(each, {}, target) for each in mentions if each.component)
    placed = [_placed(each, named, target) for each in mentions]
    bad = _failing(placed)
    good: dict[str, Mention] = {}
    for each in sorted(placed, key=lambda each: each.numbers):
        name = each.component
        if name and name != CLUSTER and each.works and (name not in bad or _is_older(each, bad[name])):
            good[name] = each
    return ReportedVersions(bad, good, target, is_opentofu)


def _is_older(one: Mention, other: Mention) -> bool:
    shared = min(len(one.numbers), len(other.numbers))  # 1.5 covers 1.5.7
    return one.numbers[:shared] < other.numbers[:shared]


def _placed(mention: Mention, known: dict[str, Mention], target: str | None) -> Mention:
    if mention.component == OPENTOFU:
        return mention._replace(component=TERRAFORM)
    if mention.component == SOME_PROVIDER:
        return mention._replace(component=target or SOME_PROVIDER)
    if mention.component:
        return mention
    major = mention.numbers[0]
    fits_provider = target in known and 0 <= known[target].numbers[0] - major <= 1
    if target and (major > 1 or fits_provider):
        return mention._replace(component=target)
    return mention._replace(component=TERRAFORM if major <= 1 and (not target or target in known) else None)


def _failing(mentions: Iterable[Mention]) -> dict[str, Mention]:
    """For each component, the surest version that is not said to work. Of several, that is the newest."""
    by_component = defaultdict(list)
    for mention in mentions:
        if mention.component:
            by_component[mention.component].append(mention)
    failing = {}
    for component, own in by_component.items():
        working = {each.version for each in own if each.works}
        left = [each for each in own if each.version not in working or each.certainty == Certainty.TRACE]
        # What the form's answer gives is what failed, whatever else a sentence says of it.
        left = left or [each for each in own if not each.works and each.certainty < Certainty.PROSE]
        if left:
            certainty = min(each.certainty for each in left)
            surest = [each for each in left if each.certainty == certainty]
            failing[component] = max(surest, key=lambda each: each.numbers)
    return failing
