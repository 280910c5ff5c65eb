"""The ways in which people name, select and constrain releases.

Versions are text: `1.10` is never `1.1`. OpenTofu is a line of its own, labelled `tofu-1.11.5`.
Every `available` list is oldest first.
"""

import operator
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice

from bisect_service.domain.errors import InputError, MissingRelease, Place
from bisect_service.domain.revisions import OPENTOFU_PREFIX, Revision, revision, stage_of

# How far a release may lie from a known one of its major and still be taken for real.
PLAUSIBLE_MINORS = 3
MAX_MISSING = 50

_OPENTOFU = re.compile(r"\s*(?:open)?tofu(?![a-uw-z])[-\s]*", re.IGNORECASE)
_NUMBERS = r"(?P<numbers>[0-9]{1,9}(?:\.[0-9]{1,9}){0,2})"
_STAGE = r"(?:alpha|beta|rc|dev|pre)"
_VERSION = re.compile(
    rf"(?:terraform[-\s]*)?(?:v\.?\s*)?{_NUMBERS}(?:\.[x*])?"
    rf"(?:(?:-|\.?(?={_STAGE}))(?P<suffix>[0-9a-z][0-9a-z.-]{{0,63}}))?(?:\+[0-9a-z.-]+)?"
)
_CONDITION = re.compile(r"\s*(?P<operator>~>|[<>!]=|[<>=])?\s*(?P<version>v?[0-9][0-9A-Za-z.+-]*)\s*")

_COMPARISONS: dict[str, Callable[[Revision, Revision], bool]] = {
    "=": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "~>": operator.ge,
}


@dataclass(frozen=True)
class _Version:
    opentofu: bool
    numbers: tuple[int, ...]  # one to three, as written
    suffix: str = ""

    @property
    def triple(self) -> tuple[int, int, int]:
        major, minor, patch, *_ = *self.numbers, 0, 0
        return major, minor, patch

    @property
    def key(self) -> Revision:
        return Revision(False, self.opentofu, self.triple, not self.suffix, stage_of(self.suffix))

    def covers(self, release: "_Version") -> bool:
        """`1.10` covers each of its patches. A pre-release is covered only by its own name."""
        if self.suffix or release.suffix:
            return self.key == release.key
        return self.opentofu == release.opentofu and release.triple[: len(self.numbers)] == self.numbers


def is_opentofu(text: str) -> bool:
    return _OPENTOFU.match(text) is not None


def is_prerelease(label: str) -> bool:
    return not revision(label).is_final


def exact(text: str, available: Sequence[str], what: str, place: Place | None = None) -> str:
    """The one available release that `text` names."""
    wanted = _read(text, available, what, place)
    found = _covered(wanted, available)
    if not found:
        raise _unknown(text, wanted, available, what, place)
    return found[-1]


def is_constraint(text: str) -> bool:
    return any(sign in text for sign in "~<>!=,")


def is_lacking(text: str, available: Sequence[str]) -> bool:
    """Whether no available release of a provider matches this version or constraint.

    Text that is neither lacks nothing: it is refused where a release is chosen for it.
    """
    try:
        if is_constraint(text):
            return not any(allows([(text, Place(""))], label, for_provider=True) for label in available)
        exact(text, available, "provider")
    except InputError as error:
        return isinstance(error, MissingRelease)
    return False


def reported(text: str, available: Sequence[str], what: str, place: Place | None = None) -> list[str]:
    """The release that `text` names or, if it is plausible but not to be had, its neighbours."""
    wanted = _read(text, available, what, place)
    found = _covered(wanted, available)[-1:] or _stand_ins(wanted, available)
    if not found:
        raise _unknown(text, wanted, available, what, place)
    return found


def neighbours(text: str, available: Sequence[str], what: str) -> list[str]:
    """The releases on each side of the version that `text` names, however far away they are."""
    return _neighbours(_read(text, available, what, None), available)


def select(selector: str, available: Sequence[str], what: str, place: Place | None = None) -> list[str]:
    """The releases named by a comma list of `all`, ranges and versions, oldest first."""
    chosen: set[str] = set()
    for item in (item.strip() for item in selector.split(",")):
        if _bare(item) == "all":
            chosen.update(_line(item, available, what, place))
        elif ".." in item:
            chosen.update(_range(item, available, what, place))
        elif item:
            chosen.add(exact(item, available, what, place))
    if not chosen:
        raise InputError(f"no {what} release is selected; write all, A..B or A,B", place)
    return sorted(chosen, key=revision)


def newest_allowed(
    constraints: Sequence[tuple[str, Place]], available: Sequence[str], what: str, for_provider: bool
) -> list[str]:
    """The newest release that meets every constraint, or the neighbours of a gap that they pin."""
    line = _line("", available, what, None)
    opentofu = is_opentofu(line[0])
    conditions: list[_Condition] = []
    for count, (text, place) in enumerate(constraints, start=1):
        conditions += _conditions(text, place, what, opentofu, for_provider)
        if not _witnesses(conditions):
            others = "".join(f" and {other!r} ({at})" for other, at in constraints[: count - 1])
            raise InputError(f"no {what} version can satisfy {text!r}{others}", place)

    pinned = [label for c in conditions if c.operator == "=" for label in _covered(c.version, available)]
    for label in reversed(pinned or line):
        if all(condition.allows(_parse(label)) for condition in conditions):
            return [label]
    witnesses = _witnesses(conditions)
    for witness in witnesses:
        if stand_ins := _stand_ins(witness, available):
            return stand_ins
    wording = ", ".join(text for text, _ in constraints)
    raise _unknown(wording, witnesses[0], available, what, constraints[-1][1])


def allows(constraints: Sequence[tuple[str, Place]], label: str, for_provider: bool) -> bool:
    """Whether a release meets every constraint."""
    release = _parse(label)
    groups = (
        _conditions(text, place, "release", release.opentofu, for_provider) for text, place in constraints
    )
    return all(condition.allows(release) for group in groups for condition in group)


def is_above(constraint: str, label: str) -> bool:
    """Whether a release is at least as new as every version that a constraint mentions."""
    return all(_parse(bound).triple <= _parse(label).triple for bound in re.findall(_NUMBERS, constraint))


def newest_patches(labels: Sequence[str]) -> set[int]:
    """The positions of the newest release of each minor version."""
    return set({revision(label).numbers[:2]: index for index, label in enumerate(labels)}.values())


def newest_of_each_major(labels: Sequence[str]) -> list[str]:
    """The newest release of each major version, newest first. Before 1.0, each minor version is one."""
    newest: dict[tuple[int, ...], str] = {}
    for label in labels:
        major, minor, _ = _parse(label).triple
        newest[(major,) if major else (major, minor)] = label
    return list(reversed(newest.values()))


def adjacent(a: str, b: str) -> bool:
    """Whether the numbering puts `b` straight after `a`."""
    older, newer = revision(a), revision(b)
    are_final_releases = all(each.kind == "release" and each.is_final for each in (older, newer))
    return are_final_releases and older.engine == newer.engine and older < newer and not missing_between(a, b)


def missing_between(a: str, b: str) -> list[str]:
    """Releases after `a` and before `b` that the numbering implies; at most MAX_MISSING."""
    older, newer = revision(a), revision(b)
    if newer.is_local or older.engine != newer.engine:
        return []
    prefix = OPENTOFU_PREFIX if older.is_opentofu else ""
    steps = islice(_steps(older.numbers, newer.numbers), MAX_MISSING)
    return [prefix + ".".join(map(str, step)) for step in steps]


def _steps(start: tuple[int, ...], end: tuple[int, ...]) -> Iterator[tuple[int, ...]]:
    while start < end:
        level = next(level for level in range(3) if start[level] != end[level])
        start = (*start[:level], start[level] + 1, 0, 0)[:3]
        if start != end:
            yield start


def _bare(text: str) -> str:
    prefix = _OPENTOFU.match(text)
    return text[prefix.end() if prefix else 0 :].strip().lower()


def _parse(text: str, what: str = "release", place: Place | None = None) -> _Version:
    match = _VERSION.fullmatch(_bare(text))
    if not match:
        raise InputError(f"{text!r} is not a {what} version", place)
    numbers = tuple(map(int, match["numbers"].split(".")))
    return _Version(is_opentofu(text), numbers, match["suffix"] or "")


def _line(text: str, available: Sequence[str], what: str, place: Place | None) -> list[str]:
    """The full releases of the line that `text` speaks of."""
    opentofu = is_opentofu(text) or (bool(available) and all(map(is_opentofu, available)))
    line = [label for label in available if is_opentofu(label) == opentofu and not is_prerelease(label)]
    if not line:
        raise InputError(f"no {'OpenTofu' if opentofu else what} release is available", place)
    return line


def _read(text: str, available: Sequence[str], what: str, place: Place | None) -> _Version:
    """A version as a person wrote it."""
    newest = _line(text, available, what, place)[-1]
    if _bare(text) == "latest":
        return _parse(newest)
    if not _VERSION.fullmatch(_bare(text)):
        raise InputError(f"{text!r} is not a {what} version; the newest is {newest}", place)
    version = replace(_parse(text), opentofu=is_opentofu(newest))
    from_vendor = not re.match(_STAGE, version.suffix) and not _covered(version, available)
    return replace(version, suffix="") if from_vendor else version


def _covered(wanted: _Version, available: Sequence[str]) -> list[str]:
    return [label for label in available if wanted.covers(_parse(label))]


def _neighbours(wanted: _Version, available: Sequence[str]) -> list[str]:
    line = [label for label in available if is_opentofu(label) == wanted.opentofu]
    older = [label for label in line if revision(label) < wanted.key and not is_prerelease(label)]
    newer = [label for label in line if revision(label) > wanted.key and not is_prerelease(label)]
    return older[-1:] + newer[:1]


def _stand_ins(wanted: _Version, available: Sequence[str]) -> list[str]:
    """The neighbours of a release that is not available, or nothing if it is unlikely to exist."""
    neighbours = _neighbours(wanted, available)
    major, minor, _ = wanted.triple
    minors = [known.triple[1] for known in map(_parse, neighbours) if known.triple[0] == major]
    plausible = len(minors) == 2 or any(abs(known - minor) <= PLAUSIBLE_MINORS for known in minors)
    return neighbours if plausible else []


def _unknown(
    text: str, wanted: _Version, available: Sequence[str], what: str, place: Place | None
) -> InputError:
    nearest = " and ".join(_neighbours(wanted, available))
    return MissingRelease(f"no available {what} release matches {text!r}; nearest: {nearest}", place)


def _range(item: str, available: Sequence[str], what: str, place: Place | None) -> list[str]:
    start, _, end = (part.strip() for part in item.partition(".."))
    line = _line(start or end, available, what, place)
    low, high = (_read(text, available, what, place) for text in (start or line[0], end or line[-1]))
    if low.opentofu != high.opentofu:
        raise InputError(f"{item!r} mixes Terraform and OpenTofu; give each its own range", place)
    if start and end and low.key > high.key and not high.covers(low):
        raise InputError(f"{item!r} is reversed; write {end}..{start}", place)

    def within(release: _Version) -> bool:
        if release.suffix:
            return release.key in (low.key, high.key)
        return low.key <= release.key and (release.key <= high.key or high.covers(release))

    found = [label for label in available if within(_parse(label))]
    if not found:
        raise _unknown(item, low if start else high, available, what, place)
    return found


@dataclass(frozen=True)
class _Condition:
    operator: str
    version: _Version
    fixed: tuple[int, ...]  # the leading numbers that `~>` holds still

    def allows(self, release: _Version) -> bool:
        compares = _COMPARISONS[self.operator](release.key, self.version.key)
        return compares and release.triple[: len(self.fixed)] == self.fixed


def _conditions(text: str, place: Place, what: str, opentofu: bool, for_provider: bool) -> list[_Condition]:
    if not text.strip():
        return []
    conditions = []
    for part in text.split(","):
        match = _CONDITION.fullmatch(part)
        if not match or not _VERSION.fullmatch(match["version"].lower()) or match["version"].endswith(".x"):
            raise InputError(f"{text!r} is not a {what} version constraint, such as '>= 1.2, < 2.0'", place)
        if for_provider and match["version"].startswith("v"):
            raise InputError(f"{text!r}: a provider's version constraint takes no 'v' prefix", place)
        version = replace(_parse(match["version"]), opentofu=opentofu)
        # `~> 2` holds the major of a provider, and nothing of Terraform itself.
        held = max(len(version.numbers) - 1, 1 if for_provider else 0) if match["operator"] == "~>" else 0
        conditions.append(
            _Condition(
                match["operator"] or "=", replace(version, numbers=version.triple), version.numbers[:held]
            )
        )
    return conditions


def _witnesses(conditions: Sequence[_Condition]) -> list[_Version]:
    """Versions that meet every condition, real or not. If there are any, one lies at or beside a bound."""
    if not conditions:
        return [_Version(False, (0, 0, 0))]
    candidates: dict[_Version, None] = {}
    for condition in conditions:
        major, minor, patch = condition.version.triple
        candidates[condition.version] = None
        beside = [(major, minor, patch + step) for step in (0, 1, -1)] + [(major, minor - 1, 0), (0, 0, 0)]
        candidates.update({_Version(condition.version.opentofu, n): None for n in beside if min(n) >= 0})
    return [version for version in candidates if all(condition.allows(version) for condition in conditions)]
