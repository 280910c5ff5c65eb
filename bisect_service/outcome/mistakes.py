"""Recognises the errors that plainly come from a repro's input, whichever release runs it."""

import re
from collections.abc import Iterable
from typing import Literal, NamedTuple

from bisect_service.outcome.clouds import cloud_needed_by
from bisect_service.outcome.diagnostics import Diagnostic

MistakeKind = Literal[
    "variable", "file", "program", "configuration", "state", "credentials", "network", "cloud"
]
_MAX_CHARACTERS = 4000


class Mistake(NamedTuple):
    """What the input lacks."""

    kind: MistakeKind
    subject: str = ""  # the variable's name, the file's path, the program, the host or the cloud


# Only an error that means nothing else is here. "Connection refused" on localhost, for one, is how
# several real bugs show, and a file that a provider could not write may be one that it should have made.
_PATTERNS: list[tuple[MistakeKind, re.Pattern[str]]] = [
    (
        "variable",
        re.compile(
            r"No value for required variable The (?:root module |module under test )?(?:input )?"
            r'(?:variable|for run block "[^"]*+" has a required variable) "([\w-]++)"'
            r'|Unassigned variable The input variable "([\w-]++)"'
            r"|Required variable not set: ([\w-]++)"
        ),
    ),
    (
        "file",
        re.compile(
            r'no file exists at "([^"]++)"|no file exists at ([^\s;]+?)[;.]?(?: |$)'
            r"|\bfile: open (\S+): no such file or directory"
            r'|Call to function "(?:file\w*+|templatefile)" failed: open (\S+): no such file or directory'
            r"|Given variables file (\S++) does not exist"
            r"|Read local file data source error .{0,300}?open (\S+): no such file or directory"
            r"|could not archive missing (?:file|directory): (\S++)"
            r'|\bpath "([^"]++)" not found'
        ),
    ),
    (
        "configuration",
        re.compile(
            r"^Error: Reference to undeclared (?:input variable|local value|resource|module)\b"
            r"|^Error: Invalid value for input variable .{0,400}?: a (?:number|bool) is required"
        ),
    ),
    ("state", re.compile(r"^Error: Unable to find remote state\b")),
    (
        "credentials",
        re.compile(
            r"(?i)no valid credential sources|NoCredentialProviders|could not find default credentials"
            r"|could not configure AzureCli Authorizer|Error building AzureRM Client|no vault token"
        ),
    ),
    (
        "network",
        re.compile(
            r"dial tcp: lookup (?!localhost\b)([\w-]++(?:\.[\w-]++)++)"
            r"|dial tcp ([\d.]++):\d++: connect: network is unreachable"
        ),
    ),
]
# Status 127 is the shell's own word that it has no such program.
_NO_SUCH_PROGRAM = re.compile(
    r"exit status 127\. Output: .{0,400}?(\S+): (?:(?:command )?not found|No such file or directory)"
)


def find_mistake(errors: Iterable[Diagnostic]) -> Mistake | None:
    """The first plain mistake that these errors show."""
    errors = list(errors)
    if cloud := next(filter(None, map(cloud_needed_by, errors)), None):
        return Mistake("cloud", cloud.name)
    for error in errors:
        if "provisioner" in error.summary and (
            found := _NO_SUCH_PROGRAM.search(error.worded()[-_MAX_CHARACTERS:])
        ):
            return Mistake("program", found[1])
    # Whatever else a provisioner's command printed may be anything, and a check's message is the user's own.
    texts = [
        error.worded()[:_MAX_CHARACTERS]
        for error in errors
        if not re.search("provisioner|(?:condition|assertion) failed", error.summary)
    ]
    for kind, pattern in _PATTERNS:
        for text in texts:
            if found := pattern.search(text):
                return Mistake(kind, next(filter(None, found.groups()), ""))
    return None
