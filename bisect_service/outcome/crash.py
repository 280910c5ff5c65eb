"""Finds a crash of Terraform or of a provider in a command's output."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from bisect_service.outcome.diagnostics import Diagnostic
from bisect_service.outcome.failure import HEADLINE_LIMIT, Failure
from bisect_service.outcome.text import flatten, shorten, strip_colour
from bisect_service.outcome.wording import elide_types, normalise

_GO_RUNTIME_EXIT = 2
_TERRAFORM_CRASH_EXIT = 11

_BANNER = re.compile(r"^!{8,}+ \w++ CRASH !++$", re.MULTILINE)
_PLUGIN_REPORT = re.compile(r"^Stack trace from the \S++ plugin:$", re.MULTILINE)
# Up to Terraform 0.13 a provider's trace arrives as lines of the log.
_LOG_LINE = re.compile(r"^\d{4}[-/]\S++ (?:\S++ )?\[[A-Z]++\] ++(?:plugin\.(\S++) ?|.*+\n)", re.MULTILINE)
_PANIC = re.compile(r"^(?:panic|fatal error): ", re.MULTILINE)
_GOROUTINE = re.compile(r"^goroutine \d++ [^\n\[]*+\[", re.MULTILINE)
_END_OF_MESSAGE = re.compile(r"\n(?:\n|\[signal |\t?panic: |goroutine \d)| \[recovered")
_CALL = re.compile(r"^(\S+)\([^()\n]*+\)$", re.MULTILINE)
_CLOSURE_OR_TYPE_ARGUMENTS = re.compile(r"\[\.\.\.\]|\.(?:func|gowrap|deferwrap)?\d++|-range\d++|-fm$")

_PROVIDER_CODE = re.compile(r"terraform-provider-")
_TERRAFORM_CODE = re.compile(r"^github\.com/(?:hashicorp/terraform|opentofu/opentofu)/")
_NOT_A_LIBRARY = re.compile(
    r"^main\.|^(?!github\.com/(?:hashicorp|zclconf)/|(?:\w+\.)?(?:golang\.org|k8s\.io)/)[\w-]++\.[\w.-]++/"
)
_NOT_THE_RUNTIME = re.compile(r"^(?!runtime[./]|internal/)")
_PROVIDER_GONE = re.compile(
    r"Plugin did not respond|The \S++ plugin crashed!"
    r"|rpc error: code = Unavailable desc = (?:transport is closing|error reading from server)"
)


@dataclass(frozen=True)
class Crash:
    message: str  # "panic: ...", flattened
    function: str = ""  # "morph.DeepUnknown"
    in_terraform: bool = False

    @property
    def failure(self) -> Failure:
        where = " ".join(filter(None, ("Terraform crashed" * self.in_terraform, self.function and "in")))
        suffix = f" ({where} {shorten(self.function, 80)}".rstrip() + ")" if where else ""
        headline = shorten(elide_types(self.message), HEADLINE_LIMIT - len(suffix)) + suffix
        function = re.sub(r"^tofu\.", "terraform.", self.function)
        return Failure(headline, f"crash: {normalise(self.message)} in {function}")


def find_crash(output: str, exit_code: int, errors: Sequence[Diagnostic]) -> Crash | None:
    """The crash behind a failed command, if it was one."""
    logged = strip_colour(output)
    text = _LOG_LINE.sub("", logged)
    plugin_report = _PLUGIN_REPORT.search(text)
    banners = [banner.end() for banner in _BANNER.finditer(text)]
    # A trace alone proves nothing: an error can quote one, such as that of a provisioner's command.
    if plugin_report or banners or exit_code in (_GO_RUNTIME_EXIT, _TERRAFORM_CRASH_EXIT):
        in_terraform = not plugin_report and not any(_LOG_LINE.findall(logged))
        if panic := _PANIC.search(text, plugin_report.end() if plugin_report else 0):
            return _read_trace(text[panic.start() :], in_terraform)
        if banners and _GOROUTINE.search(text, banners[-1]):  # some releases leave out the word
            return _read_trace("panic: " + text[banners[-1] :].lstrip(), in_terraform)
    if banners or exit_code == _TERRAFORM_CRASH_EXIT:
        return Crash("Terraform crashed and left no trace")
    if exit_code < 0:
        return Crash(f"Terraform was ended by signal {-exit_code}")
    if plugin_report or any(_PROVIDER_GONE.match(error.summary) for error in errors):
        return Crash("Plugin did not respond: the provider stopped and left no trace")
    return None


def _read_trace(trace: str, in_terraform: bool) -> Crash:
    message = flatten(_END_OF_MESSAGE.split(trace, maxsplit=1)[0])
    # The goroutine that failed is printed first.
    stack = "".join(_GOROUTINE.split(trace, maxsplit=2)[1:2])
    calls = [call.rpartition("/vendor/")[2] for call in _CALL.findall(stack)]
    # Above the runtime's own panic() stand the handlers that caught it.
    raised = max((index + 1 for index, call in enumerate(calls) if call == "panic"), default=0)
    own_code = _TERRAFORM_CODE if in_terraform else _PROVIDER_CODE
    candidates = (
        call
        for kind in (own_code, _NOT_A_LIBRARY, _NOT_THE_RUNTIME)
        for call in calls[raised:]
        if kind.search(call)
    )
    function = _CLOSURE_OR_TYPE_ARGUMENTS.sub("", next(candidates, "")).rpartition("/")[2]
    return Crash(message, function, in_terraform)
