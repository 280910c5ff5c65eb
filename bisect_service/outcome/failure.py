"""Gives an error, drift or a timeout its headline and its signature."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from bisect_service.domain.experiment import digest_of
from bisect_service.domain.transcript import Entry
from bisect_service.outcome.diagnostics import Diagnostic
from bisect_service.outcome.drift import values_in_words
from bisect_service.outcome.normalise import elide_types, innermost_cause, normalise
from bisect_service.outcome.text import flatten, shorten, strip_colour

HEADLINE_LIMIT = 200


@dataclass(frozen=True)
class Failure:
    """One thing that went wrong in a command."""

    headline: str
    identity: str  # the words that stay the same wherever this failure shows

    @property
    def signature(self) -> str:
        return digest_of(self.identity)[:12]


# Summaries that many unrelated bugs share: the detail tells them apart.
_GENERIC = re.compile(
    r"(?i)(?:\W*+(?:an?|error|failed|failure|plugin|provider|client|server|api|internal|unexpected|unknown"
    r"|request|response|status|configuration|occurred)\b)*+\W*+$"
    r"|(?:Failed to|Unable to|Could not) (?!transform )|Error \w+ing\b|The cluster rejected |Exit status "
    r"|Error in function call|Invalid function argument|Provider (?:produced|returned|encountered) "
    r"|Value Conversion Error|Operation failed"
    r"|Invalid value for (?:input )?variable|[\w ]{1,30}(?:condition|assertion) failed"
    r"|Dry-run failed|External Program Execution Failed"
)
# Summaries that newer releases put above what older ones print alone.
_MERE_HEADING = re.compile(r"Plugin error$|[\w-]++ provisioner error$")
_RPC_PREFIX = re.compile(r"^rpc error: code = \w++ desc = ")
# Summaries whose detail quotes a name from the language or a schema, which is the failure's identity.
_NAMING = re.compile(
    r"Unsupported (?:argument|attribute|block type)|Missing required argument|Call to unknown function"
    r"|Invalid (?:resource type|data source)"
)
_CALLED_FUNCTION = re.compile(r'Call to function "([^"]++)"')
_QUOTED = re.compile(r'"([^"]*+)"')
# Errors that only announce or repeat the one beside them.
_COMPANION = re.compile(
    r"Manifest configuration (?:is )?incompatible with resource schema|Invalid List value element"
    r"|Failed to transform \w++ element into |Kubernetes API Error: |Request cancelled"
)
_PREAMBLE = re.compile(
    r"^The plugin returned an unexpected error from \S+ "
    r"|^When (?:applying changes to|expanding the plan for) .{1,600}? produced an \w+ new value(?: for|:) "
    r"|^Provider \S+ planned an invalid value for \S+ "
    r"|^Error while loading schemas for plugin components: (?:\d+ problems: - )?"
    r"(?:Failed to obtain provider schema: Could not load the schema for provider \S+ )?"
    r'(?:failed to (?:retrieve schema from|instantiate) provider "[^"]*"[^:]*: )?(?:\d+ problems: - )?'
    r"|^An unexpected error was encountered .{1,200}? provider developer: "
    r"|^The given value is not suitable for .{1,300}? declared at \S+ "
)
_AFTERWORD = re.compile(
    r" ?(?:This is a bug in the provider|This was checked by the validation rule|Did you mean "
    r"|goroutine \d+ \[running\]).*"
)
_UNSUPPORTED_SUMMARY = re.compile(
    r"(?i)Invalid (?:resource type|data source|ephemeral resource|type specification)"
    r"|Unsupported (?:argument|block type|state file format|\w++ Core version)|Call to unknown function"
    r"|Unknown provider function|Function not found in provider|Reserved (?:argument|block type) name"
    r"|Incompatible (?:terraform|API|provider) version|Experimental feature not enabled"
    r"|Resource instance managed by newer provider version|Write-only attribute not allowed"
    r"|Incompatible module"
    # The syntax is newer than the parser.
    r"|Error (?:parsing|loading) \S{1,500}\.tf|Invalid (?:expression|character|block definition)$"
    r"|Argument or block definition required|Missing newline after argument"
    r"|Extra characters after interpolation expression|Invalid required_providers object"
)
_UNSUPPORTED_ANYWHERE = re.compile(
    r"(?i)\b(?:Resource|Data Source|Function|Get\w++) Not Implemented|is experimental\b"
    r"|Incompatible API version with plugin|Unrecognized remote plugin message|failed to instantiate provider"
    r"|plugin exited before we could connect|unknown function called|Unknown root level key"
    r"|(?:doesn't|does not) support (?:resource|data source)|invalid or unknown key"
    r"|has no argument, nested block, or exported attribute named"
    r"|which is newer than current|written by a future Terraform|by a newer (?:provider )?version"
    r"|no matches for kind|This server has no kind |could not find the requested resource"
    r"|flag provided but not defined|has no command named|^Usage: (?:terraform|tofu) \["
)
_PROGRESS = re.compile(
    r"^(\S.{0,300}?): (?:(Creating|Modifying|Destroying|Reading)\.\.\.|\w++ complete after )", re.MULTILINE
)
_RESOURCE_TYPE = re.compile(r"(?:module\.[\w-]++(?:\[[^\]]*+\])?\.)*+((?:data\.)?[\w-]*+)")


def without_companions(errors: Sequence[Diagnostic]) -> Sequence[Diagnostic]:
    """The errors without those that only announce or repeat another, unless there are no others."""
    return [error for error in errors if not _COMPANION.match(error.summary)] or errors


def is_unsupported(error: Diagnostic) -> bool:
    """Whether the error says that a feature is missing, or that the binaries cannot work together."""
    if _UNSUPPORTED_SUMMARY.match(error.summary):
        return True
    # What a provisioner's command printed says nothing about the releases.
    return "provisioner" not in error.summary and any(
        _UNSUPPORTED_ANYWHERE.search(text) for text in (error.summary, error.detail)
    )


def is_failed_handshake(error: Diagnostic) -> bool:
    """Whether the error says that Terraform and a provider share no plugin protocol."""
    return "Incompatible API version with plugin" in error.worded()


def of_diagnostic(diagnostic: Diagnostic) -> Failure:
    """The failure that an error or a warning stands for."""
    summary, summary_path = gist(diagnostic.summary)
    detail, detail_path = gist(diagnostic.detail)
    identity = normalise(summary)
    if _MERE_HEADING.match(summary):
        identity = normalise(detail)
    elif _NAMING.match(summary):
        identity += f": {_QUOTED.findall(detail)[-1:]}"
    elif detail and _GENERIC.match(summary):
        identity += f": {_CALLED_FUNCTION.findall(detail)} {normalise(detail)}"
    headline = f"{summary.rstrip('.:')}: {detail}" if detail else summary
    if path := detail_path or summary_path:
        headline += f" (at {path})"
    if not diagnostic.is_error:
        headline = f"Warning: {headline}"
    return Failure(shorten(headline, HEADLINE_LIMIT), identity)


def is_generic(summary: str) -> bool:
    """Whether unrelated bugs share this summary, so that only the detail tells them apart."""
    return bool(_GENERIC.match(summary) or _MERE_HEADING.match(summary) or _NAMING.match(summary))


def names_its_subject(summary: str) -> bool:
    """Whether the detail under this summary quotes a name from the language or a schema."""
    return bool(_NAMING.match(summary))


def of_drift(change: str, entry: Entry) -> Failure:
    """The failure of a plan with a change that it should not have, such as "update random_id.a".

    Its values are no part of its identity, since an id or a time differs in every run.
    """
    action, _, address = flatten(change).partition(" ")
    headline = shorten(f"Drift: the plan would {action} {address}", HEADLINE_LIMIT)
    return Failure(headline + values_in_words(change, entry), f"drift: {action} {_resource_type(address)}")


def of_timeout(entry: Entry) -> Failure:
    """The failure of a command that timed out, which names the resources that it was waiting for."""
    latest = dict(_PROGRESS.findall(strip_colour(entry.output)))
    unfinished = sorted((activity.lower(), address) for address, activity in latest.items() if activity)
    headline = f"{flatten(entry.command)} timed out"
    if unfinished:
        headline += " while " + ", ".join(" ".join(pair) for pair in unfinished)
    waiting_for = sorted({(activity, _resource_type(address)) for activity, address in unfinished})
    return Failure(shorten(flatten(headline), HEADLINE_LIMIT), f"timeout: {waiting_for}")


def gist(text: str) -> tuple[str, str]:
    """A message without the stock phrases around it, and the attribute that it is about, if known."""
    cause, path = innermost_cause(text)
    return _AFTERWORD.sub("", _RPC_PREFIX.sub("", _PREAMBLE.sub("", elide_types(cause)))), path


def _resource_type(address: str) -> str:
    found = _RESOURCE_TYPE.match(address)
    return found[1] if found else address
