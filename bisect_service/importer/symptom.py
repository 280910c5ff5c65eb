"""The failure that a report shows, without the reporter's own names."""

import re
from collections.abc import Collection, Iterable
from dataclasses import replace

from bisect_service.domain.draft import Symptom
from bisect_service.importer.fingerprint import fingerprint_of
from bisect_service.importer.form import answer_to
from bisect_service.importer.printed import diagnostics_in, errors_without_heading, in_title
from bisect_service.importer.wording import shared_phrases, telling_words
from bisect_service.outcome.diagnostics import Diagnostic
from bisect_service.outcome.failure import without_companions
from bisect_service.outcome.text import flatten

_PRINTED_PANIC = re.compile(r"(?:^[ \t>│]*+|│ |\.exe: |_x\d: |plugin: )panic: (.++)", re.MULTILINE)
_CRASH_BANNER = re.compile(r" CRASH !{8,}+\s++(?!Terraform crashed|OpenTofu crashed)(?:panic: )?(\w.++)")
_MENTIONED_PANIC = re.compile(
    r"\bpanic: (.+?)(?=[”'*]| (?:when|using|after|while|if|on|with) |$)", re.MULTILINE
)
_OWN_IN_PANIC = re.compile(r'["\[`]|0x|\(cty\.| goroutine \d| \.\.\.')
_FRAME = re.compile(
    r"terraform-provider-[\w-]{1,40}+/(?:[\w-]{1,40}+/){0,6}(\w{1,60}+\.[\w(*).]{1,100}?)\((?!\*)"
)
_ENGINE_FRAME = re.compile(
    r"github\.com/(?:hashicorp/terraform|opentofu/opentofu)/(?:[\w-]{1,40}+/){0,6}"
    r"(?!logging\.)(\w{1,60}+\.[\w(*).]{1,100}?)(?:\.func[\d.]++)?\((?!\*)"
)
_TRACE_HEADING = re.compile(r"Stack trace from the terraform-provider-([a-z0-9-]{1,40}+)")
_SOURCE_ADDRESS = re.compile(r"registry\.[a-z.]{1,30}+/[\w-]{1,40}+/([a-z0-9-]{1,40}+)")
_TYPE = r"([a-z0-9]{1,40}+_\w{1,80}+)"
_IN_MODULE = r"(?:module\.[\w-]{1,100}+(?:\[[^\]]{0,100}+\])?\.){0,9}+(?:data\.)?"
_FAILING_TYPE = re.compile(
    rf'\bin (?:resource|data) "{_TYPE}"'
    rf"|\b(?:with|changes to|plan for|invalid value for) {_IN_MODULE}{_TYPE}\."
)
_PLANNED_TYPE = re.compile(
    rf'# {_IN_MODULE}{_TYPE}\.\S++ (?:must be replaced|will be updated)|(?:~|-/\+|\+/-) resource "{_TYPE}"'
)
# A value that changes, and not a block or a map that holds one, or a result that merely follows.
_CHANGED_ATTRIBUTE = re.compile(
    r'^[ \t│]*+[~+-] "?([\w./-]{1,100}+)"?[ \t]*+=(?!.*(?:[{\[(]|\(known after apply\))[ \t]*+$)',
    re.MULTILINE,
)
# Only a plan's own lines count, since a sentence may as well say what did not happen.
_REPLACED = re.compile(
    r"# \S.{0,300}? must be replaced|# forces replacement|\(forces new resource\)|(?m:^-/\+ )"
)
_UPDATED = re.compile(
    r'# \S.{0,300}? will be updated in-place|(?m:^[ \t]*+~ resource ")|Plan: 0 to add, [1-9]'
)
_SHOULD_FAIL = re.compile(r"should (?:\w++ )?(?:fail|error|reject)|^\W*+an? (?:\w++ )?error\b", re.I)
_DID_NOT_FAIL = re.compile(r"(?:not|n't) (?:fail|error)|no error|\bsucce|\bpasse[sd]", re.I)
_FAILS = re.compile(r"\b(?:fail|error|crash|panic)", re.I)
_SPEAKS_OF_A_WARNING = re.compile(r"\bwarn|\bWarn(?!ing: )|\A# .*\bWarning")  # beyond pasting one
_DYNAMIC = re.compile(r'"([^"]{1,100}+)":tftypes\.DynamicPseudoType')
_AT_READ = re.compile(r"\)\.ReadResource\b|^.{0,9}Failed to update proposed state from prior")
_AT_APPLY = re.compile(r"\)\.ApplyResourceChange\b|^.{0,9}Provider produced inconsistent")
_CODE_LINE = re.compile(r'^[ \t]*+[\w-]++[ \t]*+= ".*+', re.MULTILINE)
_MAX_NAMES = 100
_MIN_UNHEADED = 20  # characters of shared words, for text that only may be an error


def symptom_in(report: str, code_words: Collection[str]) -> Symptom:
    """Reads the report's failure: a panic, an error, a plan that should be empty, a warning or a wrong pass.

    `code_words` are the names in the report's code.
    """
    expected, actual = answer_to("expected", report), answer_to("actual", report)
    # An error that was expected is not the failure, unless the whole story is told under that heading.
    shown = report.replace(expected, "") if expected.strip() and actual.strip() else report
    errors = list(without_companions(diagnostics_in(shown)))
    printed = " ".join(error.worded(error.snippet) for error in errors)
    panic = _PRINTED_PANIC.search(shown) or _CRASH_BANNER.search(shown)
    if not errors or "Plugin did not respond" in printed:
        panic = panic or _MENTIONED_PANIC.search(shown)
    failure = (
        (panic and _of_panic(panic, shown))
        or _of_first(errors, code_words)
        or _of_plan(shown)
        or _of_first(errors_without_heading(shown), code_words, _MIN_UNHEADED)
        or _of_first(
            diagnostics_in(shown, "Warning") if _SPEAKS_OF_A_WARNING.search(shown) else [], code_words
        )
        or _of_first(in_title(shown), code_words, _MIN_UNHEADED)
        or Symptom(passes_wrongly=_passes_wrongly(expected, actual), fingerprint=_fingerprint(shown))
    )
    named = _SOURCE_ADDRESS.search(printed) or _TRACE_HEADING.search(shown)
    failing_type = failure.resource_type or type_in(printed)
    when = shown[panic.start() :] if panic else printed
    return replace(
        failure,
        resource_type=failing_type,
        provider=named[1] if named else failing_type.partition("_")[0].replace("terraform", "") or None,
        schemaless=tuple(dict.fromkeys(_DYNAMIC.findall(shown)))[:_MAX_NAMES],
        at_read=bool(_AT_READ.search(when)),
        at_apply=bool(_AT_APPLY.search(when)),
        in_provider_block='in provider "' in printed,
    )


def type_in(printed: str) -> str:
    """The type of the resource or data source that an error is about. Empty if it names none."""
    found = _FAILING_TYPE.search(printed)
    return found[1] or found[2] if found else ""


def _of_panic(panic: re.Match[str], report: str) -> Symptom:
    """A panic's opening words, up to the first that may be the reporter's own."""
    words = _OWN_IN_PANIC.split(flatten(panic[1][:2000]))[0].rstrip()
    frame = _FRAME.search(report, panic.end()) or _ENGINE_FRAME.search(report, panic.end())
    return Symptom(f"panic: {words if len(words) > 1 else ''}", function=frame[1] if frame else "")


def _of_first(errors: Iterable[Diagnostic], code_words: Collection[str], least: int = 0) -> Symptom | None:
    """The first error that has words to go by."""
    for error in errors:
        text, phrases = telling_words(error, code_words), shared_phrases(error, code_words)
        if text and len(text) >= least:
            return Symptom(text, phrases, type_in(error.worded(error.snippet)))
    return None


def _of_plan(report: str) -> Symptom | None:
    if not (change := _REPLACED.search(report) or _UPDATED.search(report)):
        return None
    planned = _PLANNED_TYPE.search(report)
    plan = report[(planned or change).start() :].partition("```")[0]
    return Symptom(
        drift="replace" if change.re is _REPLACED else "update",
        resource_type=planned[1] or planned[2] if planned else "",
        attributes=tuple(dict.fromkeys(_CHANGED_ATTRIBUTE.findall(plan)))[:_MAX_NAMES],
    )


def _passes_wrongly(expected: str, actual: str) -> bool:
    fails_later = _FAILS.search(_DID_NOT_FAIL.sub("", actual))
    return bool(_SHOULD_FAIL.search(expected) and _DID_NOT_FAIL.search(actual)) and not fails_later


def _fingerprint(report: str) -> str:
    """A check's own message stands in the code, so only what is outside the code counts."""
    return fingerprint_of(_CODE_LINE.sub("", report))
