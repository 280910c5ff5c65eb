"""The failure that a report shows, without the reporter's own names."""

import re
from itertools import islice

from bisect_service.domain.draft import Symptom
from bisect_service.outcome.diagnostics import Diagnostic, errors_in, split_output
from bisect_service.outcome.failure import gist, is_generic, without_companions
from bisect_service.outcome.text import flatten

_PANIC = re.compile(r"\bpanic: .++")
_OWN_IN_PANIC = re.compile(r'["\[]|0x|\(cty\.| goroutine \d| \.\.\.|```')
_FRAME = re.compile(
    r"terraform-provider-[\w-]{1,40}+/(?:[\w-]{1,40}+/){0,6}(\w{1,60}+\.[\w(*).]{1,100}?)\((?!\*)"
)
_NAMED_PROVIDER = re.compile(
    r"Stack trace from the terraform-provider-([a-z0-9-]{1,40}+)|registry\.[a-z.]{1,30}+/[\w-]{1,40}+/"
    r"([a-z0-9-]{1,40}+)"
    r"|\bwith (?:module\.\S{1,200}?\.)?(?:data\.)?([a-z0-9]{1,40}+)_\w{1,80}+\."
)
# Names in quotes or brackets, addresses, paths and numbers, and the ends of clauses.
_OWN = re.compile(
    r"""["`][^"`]*+["`]|(?<!\w)'[^']*+'|(?<!\S)\([\w-]++\)"""
    r"|(?<!\S)\S*?(?:\d|/|\w[.:_]\w|\[)\S*+|[:.;](?: |$)| - "
)
# How each of AWS's two SDKs words a refusal. All but the code and the message is the same in every one.
_AWS_REFUSALS = (
    re.compile(
        r"response error StatusCode: \d++, RequestID: [^,]*+, (?:HostID: [^,]*+, )?(?:api error )?"
        r"(?P<code>[\w.]++):(?P<message>.*+)"
    ),
    re.compile(r": (?P<code>[A-Z][a-z]++[A-Z][\w.]++):(?P<message>.*?) status code: \d++, request id"),
)
_ERROR_START = re.compile(r"^[ \t>]*+(?:│ ?)?Error: ", re.MULTILINE)
_DYNAMIC = re.compile(r'"([^"]{1,100}+)":tftypes\.DynamicPseudoType')
_AT_READ = re.compile(r"\)\.ReadResource\b|^.{0,9}Failed to update proposed state from prior")
_AT_APPLY = re.compile(r"\)\.ApplyResourceChange\b|^.{0,9}Provider produced inconsistent")
_MAX_SCHEMALESS = 100
_MAX_ERRORS = 20
_MAX_ERROR_CHARACTERS = 6_000


def symptom_in(report: str) -> Symptom:
    """Reads the report's failure: a panic, or else an error, or else a plan that should be empty."""
    errors = _errors(report)
    printed = " ".join(error.worded(error.snippet) for error in errors)
    if panic := _PANIC.search(report):
        text: str | None = _panic_text(panic[0])
        shown, frame = report[panic.start() :], _FRAME.search(report, panic.end())
    else:
        text = _error_text(errors)
        shown, frame = printed, None
    return Symptom(
        text=text,
        drift=None if text else _drift(report),
        provider=_named_provider(printed, report),
        function=frame[1] if frame else "",
        schemaless=tuple(dict.fromkeys(_DYNAMIC.findall(report)))[:_MAX_SCHEMALESS],
        at_read=bool(_AT_READ.search(shown)),
        at_apply=bool(_AT_APPLY.search(shown)),
        in_provider_block='in provider "' in printed,
    )


def _panic_text(line: str) -> str:
    """A panic's opening words, up to the first that may be the reporter's own."""
    text = _OWN_IN_PANIC.split(flatten(line[:2000]))[0].rstrip()
    return text if len(text) > len("panic: x") else "panic: "


def _error_text(errors: list[Diagnostic]) -> str | None:
    if not errors:
        return None
    return next(filter(None, map(_name_free, without_companions(errors))), None)


def _drift(report: str) -> str | None:
    if "must be replaced" in report or "forces replacement" in report:
        return "replace"
    return "update" if "be updated in-place" in report else None


def _named_provider(printed_errors: str, report: str) -> str | None:
    """The type of the provider that the errors name, or else the heading of a stack trace."""
    trace = report.find("Stack trace from")
    named = _NAMED_PROVIDER.search(printed_errors) or _NAMED_PROVIDER.search(
        report, max(trace, 0), trace + 200
    )
    return next(filter(None, named.groups())) if named else None


def _errors(report: str) -> list[Diagnostic]:
    """The report's errors. Those in Terraform's frame come first, since another may be only a mention."""
    if "│ │" in report:  # its line breaks were lost
        report = re.sub(r" ?([│╷╵])", r"\n\1", report)
    found: list[tuple[bool, Diagnostic]] = []
    for start in islice(_ERROR_START.finditer(report), _MAX_ERRORS):
        passage = re.split(r"```|\n#{1,4} |╵", report[start.start() : start.start() + _MAX_ERROR_CHARACTERS])[
            0
        ]
        unquoted = re.sub(r"^(?:[ \t]*+>)*+ ?(?:[ \t]*+(?=│|Error: ))?", "", passage, flags=re.MULTILINE)
        found += [("│" not in start[0], error) for error in errors_in(split_output(unquoted))[:1]]
    return [error for _, error in sorted(found, key=lambda pair: pair[0])]


def _name_free(error: Diagnostic) -> str | None:
    """Words of an error without the reporter's names: from its summary, or its detail if that is generic."""
    said = flatten(f"{error.summary[:1000]} {error.detail[:1000]}")
    if refusal := next(filter(None, (pattern.search(said) for pattern in _AWS_REFUSALS)), None):
        return max([refusal["code"], *_clauses(refusal["message"][:300])], key=len)
    summary = max(_clauses(error.summary[:300]), key=len, default="")
    telling = (
        clause
        for clause in _clauses(gist(error.detail[:2000])[0])
        if len(clause) >= 25 and clause in error.detail
    )
    return (next(telling, summary) if is_generic(error.summary) else summary) or None


def _clauses(text: str) -> list[str]:
    return [clause.strip(" ,()") for clause in _OWN.split(text)]
