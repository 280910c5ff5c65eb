"""Guesses which commits are behind a failure. The guess orders the builds, and never decides the answer."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

from bisect_service.commits.messages import pull_request_in

MAX_SUSPECTS = 5
_MAX_CHARACTERS = 50_000  # of a failure
_MAX_FRAMES = 30
_MAX_REASONS = 2  # that are shown. All count towards the weight
_WIDE_CHANGE = 20  # files. A commit that changes many, as for a licence, touches any given one by chance

_FRAME = re.compile(r"(\S+\.go):\d+")
_FAILING_TYPE = re.compile(
    r'\bwith (?:module\.\S+?\.)*(?:data\.)?([a-z0-9]+_\w+)\.|(?:resource|data) "(\w+)"'
)
_DECLARED_TYPE = re.compile(r'^\s*(?:resource|data)\s+"?([a-z0-9]+_\w+)', re.MULTILINE)
# Names from code, and not words of English: DynamicPseudoType, wait_for_rollout.
_IDENTIFIER = re.compile(r"\b(?:[A-Za-z][a-z0-9]+(?:[A-Z][a-z0-9]+)+|[a-z0-9]+(?:_[a-z0-9]+)+)\b")
_OF_A_CRASH = re.compile(r"\b(?:crash|panic)", re.IGNORECASE)


@dataclass(frozen=True)
class Clues:
    """What a failure says of where its cause is."""

    frames: list[str]  # the files of a crash's stack, the innermost first
    types: list[str]  # of the resources that fail, or else of all
    identifiers: set[str]  # in its message

    @classmethod
    def of(cls, output: str, configuration: str) -> Self:
        """`output` is what the failing command printed."""
        start = re.search(r"^(?:Error|panic): ", output, re.MULTILINE)
        failure = output[start.start() if start else 0 :][:_MAX_CHARACTERS]
        types = ["".join(found) for found in _FAILING_TYPE.findall(failure)]
        types = list(dict.fromkeys(types or _DECLARED_TYPE.findall(configuration)))
        messages = "\n".join(line for line in failure.split("\n") if ".go:" not in line and "(0x" not in line)
        frames = list(dict.fromkeys(_FRAME.findall(failure)))[:_MAX_FRAMES]
        return cls(frames, types, set(_IDENTIFIER.findall(messages)) - set(types))


@dataclass(frozen=True)
class Guess:
    """How likely one commit is, beside others, and why."""

    weight: float
    why: str


def guess(clues: Clues, subject: str, compiled: Sequence[str], notes: str) -> Guess:
    """`compiled` are the compiled files that the commit changes, and `notes` its entries in a changelog."""
    if not compiled:
        return Guess(0, "")
    narrowness = min(1, _WIDE_CHANGE / len(compiled)) ** 0.5
    reasons = [(score * narrowness, why) for score, why in _by_files(clues, compiled)]
    reasons += _by_words(clues, f"{subject}\n{notes}")
    strongest = sorted(reasons, key=lambda reason: -reason[0])[:_MAX_REASONS]
    return Guess(1 + sum(score for score, _ in reasons) ** 2, "; ".join(why for _, why in strongest))


def notes_on(subject: str, changelog: Sequence[str]) -> str:
    """The lines of a changelog that name the commit's pull request."""
    number = pull_request_in(subject)
    reference = re.compile(rf"(?:#|GH-|/){number}\b")
    return "\n".join(line for line in changelog if reference.search(line)) if number else ""


def _by_files(clues: Clues, compiled: Sequence[str]) -> Iterator[tuple[float, str]]:
    own = [path for path in compiled if not path.startswith("vendor/")]
    in_stack = (path for frame in clues.frames for path in own if f"/{frame}".endswith(f"/{path}"))
    folders = {posixpath.dirname(frame) for frame in clues.frames}
    beside = (
        path
        for path in own
        if "/" in path and any(each.endswith(posixpath.dirname(path)) for each in folders)
    )
    if path := next(in_stack, None):
        yield 6, f"it changes {path}, which is in the crash's stack"
    elif path := next(beside, None):
        yield 3, f"it changes {path}, beside the crash's stack"
    elif clues.frames and "go.mod" in own:
        yield 1, "it changes the libraries"
    if found := next(((path, each) for each in clues.types for path in own if _is_code_of(path, each)), None):
        code, resource_type = found
        yield 3, f"{'that file' if code == path else f'it changes {code}, which'} is code of {resource_type}"


def _is_code_of(path: str, resource_type: str) -> bool:
    """Whether the path has each word of the type, as `dynamodb/table.go` has of `aws_dynamodb_table`."""
    words = set(re.sub(r"_v\d\w*$", "", resource_type).split("_")[1:])
    return words <= set(re.split(r"[/_.]", path))


def _by_words(clues: Clues, text: str) -> Iterator[tuple[float, str]]:
    if named := next((each for each in clues.types if re.search(rf"\b{each}\b", text)), None):
        yield 2, f"its notes name {named}"
    if shared := sorted(each for each in clues.identifiers if each.lower() in text.lower()):
        yield 4, f"its notes name {shared[0]}, as the failure does"
    if clues.frames and _OF_A_CRASH.search(text):
        yield 2, "its notes speak of a crash"
