"""The words of an error that are the same for everyone who meets it."""

import re
from collections.abc import Collection

from bisect_service.outcome.diagnostics import Diagnostic
from bisect_service.outcome.failure import gist, is_generic, names_its_subject
from bisect_service.outcome.text import flatten

# Names in quotes or brackets, addresses, paths and numbers, the engine's name, and the ends of clauses.
_OWN = re.compile(
    r"""["`][^"`]*+["`]?|(?<!\w)'[^']*+'|(?<!\S)\([^()]*+\)?|\b(?:Terraform|OpenTofu|terraform|tofu)\b"""
    r"|(?<!\S)\S*?(?:\d|/|\w[.:]\w|\[|(?<!\S)\.\w)\S*+|[:.;](?: |$)| - "
)
# How each of AWS's two SDKs words a refusal. All but the code and the message is the same in every one.
_AWS_REFUSALS = (
    re.compile(
        r"response error StatusCode: \d++, RequestID: [^,]*+, (?:HostID: [^,]*+, )?(?:api error )?"
        r"(?P<code>[\w.]++):(?P<message>.*+)"
    ),
    re.compile(r": (?P<code>[A-Z][a-z]++[A-Z][\w.]++):(?P<message>.*?) status code: \d++, request id"),
)
_SENTENCE_END = re.compile(r"(?<=[\w\"')][.?]) (?=[A-Z])")
# In "...new value for .spec[0].ports: was null", the attribute and the first words about it.
_ATTRIBUTE = re.compile(
    r"(?:value for|new value:) \S*?(\.[a-z]\w*+)(?:\[[^\]]*+\])*+(: [a-z]++(?: [a-z]++(?!\S))?)"
)
# What is left of a detail that was cut short before it said anything.
_CUT_SHORT = re.compile(r'When (?:applying changes to|expanding the plan)|Provider "')
_KIND_OF_VALUE = re.compile(r"\bcty\.[A-Z]\w++")
_QUOTED_NAME = re.compile(r'"([A-Za-z_][\w-]{0,60}+)"')
_KEPT_QUOTE = "\0"  # stands for a quotation mark that does not end a clause
_MAX_CHARACTERS = 600
_TELLING = 25  # characters, from which a clause is unlikely to be in an unrelated error


def telling_words(error: Diagnostic, code_words: Collection[str]) -> str | None:
    """The one clause that best tells this error from others, for a repro's symptom.

    A quoted name stays in it if it is one of `code_words`, such as a function's or an argument's.
    """
    if refusal := _refusal_in(error):
        return max(refusal, key=len)
    attribute = _ATTRIBUTE.search(error.detail[:2000])
    if attribute and attribute[1] + attribute[2] in error.detail:
        return attribute[1] + attribute[2]
    summary, detail = (
        max((each for each in clauses if each in error.worded()), key=len, default="")
        for clauses in _clauses_of(error, code_words)
    )
    is_vague = is_generic(error.summary) or len(summary) < 2 * _TELLING
    return (detail if is_vague and len(detail) >= _TELLING else summary) or detail or None


def shared_phrases(error: Diagnostic, code_words: Collection[str]) -> tuple[str, ...]:
    """What another error must say to be the same one: its summary, and the opening of its detail."""
    if refusal := _refusal_in(error):
        return tuple(refusal)
    summary, detail = _clauses_of(error, code_words)
    phrases = [
        *summary,
        *detail,
        *(attribute[1] for attribute in _ATTRIBUTE.finditer(error.worded()[:2000])),
        *_KIND_OF_VALUE.findall(_opening(error.detail))[:2],
    ]
    return tuple(dict.fromkeys(phrase for phrase in phrases if len(phrase) > 3))


def detail_clauses(error: Diagnostic) -> list[str]:
    """The clauses that open the detail or, if there is none, the summary."""
    summary, detail = _clauses_of(error, ())
    return detail or summary


def _clauses_of(error: Diagnostic, code_words: Collection[str]) -> tuple[list[str], list[str]]:
    """The clauses of the summary's opening, and those of the detail's."""

    def kept(name: re.Match[str]) -> str:
        is_shared = name[1] in code_words or names_its_subject(error.summary)
        return name[0].replace('"', _KEPT_QUOTE) if is_shared else name[0]

    summary, detail = (_QUOTED_NAME.sub(kept, _opening(text)) for text in (error.summary, error.detail))
    return _clauses(summary), [] if _CUT_SHORT.match(detail) else _clauses(detail)


def _refusal_in(error: Diagnostic) -> list[str]:
    """The code and the message's clauses, if the error is AWS's answer to a request."""
    said = flatten(f"{error.summary[:1000]} {error.detail[:1000]}")
    refusal = next(filter(None, (pattern.search(said) for pattern in _AWS_REFUSALS)), None)
    return [refusal["code"], *_clauses(_opening(refusal["message"]))] if refusal else []


def _opening(text: str) -> str:
    """A text's first sentence, or two if that is short. The advice that follows is often reworded."""
    first, *rest = _SENTENCE_END.split(gist(text[:2000])[0][:_MAX_CHARACTERS], maxsplit=2)
    return f"{first} {rest[0]}" if rest and len(first) < 2 * _TELLING else first


def _clauses(text: str) -> list[str]:
    clauses = (clause.strip(" ,()").replace(_KEPT_QUOTE, '"') for clause in _OWN.split(text))
    return list(filter(None, clauses))
