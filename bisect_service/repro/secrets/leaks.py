"""Finds what looks like a secret in any text, with detect-secrets and without the network."""

import re
from bisect import bisect_left
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from itertools import pairwise

from bisect_service.domain.errors import Place
from bisect_service.repro.secrets.masks import is_stand_in
from bisect_service.repro.text import readable

MAX_VALUE_CHARACTERS = 8_000
_PIECE = 2_000  # some of the library's patterns take quadratic time, so they see a piece at a time

_SECRET_WORDS = (
    "token|passw(?:or)?d|passphrase|pwd|secret|credentials|pem_file|conn_str|connection_?string|[_-]pass"
    "|external_id"
    "|(?:secret|access|client|private|api|app|auth|account|encryption|license)[_-]?key(?:_id|-data)?"
)
SECRET_NAME = re.compile(rf"(?:{_SECRET_WORDS})$", re.IGNORECASE)

_QUOTED = r'"(?P<double>(?:\\.|[^"\\\n])*+)"|\'(?P<single>[^\'\n]*+)\'|\u201c(?P<curly>[^\u201d\n]*+)'
_VALUE = re.compile(
    rf"{_QUOTED}|<<-?(?P<mark>\w++)\r?\n(?P<heredoc>(?s:.*?))\n[ \t]*+(?P=mark)\b"
    r"|[|>][+-]?\r?\n(?P<indent>[ \t]++)(?P<block>.*+(?:\n(?P=indent).*+)*+)"
    r"""|(?P<bare>(?:[^\s"'{\[(<|>&*$#~]|\$\d)(?:[^\s",}\]\\]++|[,}\]](?![\s,}\]"]|$)|\\(?!n))*+)"""
    r"""(?=[,}\]]*+(?:[ \t]*+\r?$|[ \t]++#|[ \t]++-|"|\\n)|, | })""",
    re.MULTILINE,
)
# In YAML, a value of several words needs no quotes.
_YAML_KEY = re.compile(r"\n[ \t]++(?:- )?[\w.-]++:[ \t]++\Z")
_WORDS = re.compile(r"(?P<bare>\w\S*+(?: ++[^\s#]\S*+)++)")
# Each of these ends where a secret value begins. The library knows neither Terraform's nor Helm's forms.
_BEFORE_VALUE = re.compile(
    rf"""(?:{_SECRET_WORDS})["']?(?:
        [ \t]*+(?:=(?![=>])|:(?=[\s"']))
        | \s*+\{{[^{{}}]{{0,300}}?default[ \t]*+=
        | ,?\s++(?:type\s*+=\s*+"\w*+",?\s++)?"?value"?[ \t]*+[=:]
    )[ \t]*+
    | --[\w-]{{0,40}}?(?:token|secret|password)["']?(?:,\s*+|\s++-[ ]|[ ])(?!["']?-)
    | set_sensitive[\s=\[]*+\{{[^{{}}]{{0,300}}?value[ \t]*+=[ \t]*+""",
    re.IGNORECASE | re.VERBOSE,
)
_NAMES_A_SECRET = re.compile(r"(?:existing|pull|tls|automount|create|use|enable)\w*$", re.IGNORECASE)
_NO_SECRET = re.compile(
    r"true|false|null|yes|no|string|placeholder|redacted"
    r"|(?:\.\.?|~)?/[\w./-]*[.][a-z]+|(?:\.\.?|~)/.*|<.*>|\(sensitive.*",
    re.IGNORECASE,
)
_EXPRESSION = re.compile(r"(?:var|local|data|module|each|self|[a-z0-9]+_\w+)\.[a-z_].*|\w+\(.*")
_PRIVATE_KEY = re.compile(r"-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----((?:[^-\"]|-(?!----))*+)")
_SECRET_OBJECT = re.compile(r"""\bkind["']?[ \t]*+[:=][ \t]*+["']?Secret\b|"kubernetes_secret(?:_v1)?" """)
_SECRET_DATA = re.compile(
    r"""^([ \t]*+)"?(?:data|stringData|data_wo|binary_data)"?[ \t]*+[:=]"""
    r"((?:.*+)(?:\n(?:\1[ \t].*+|[ \t\r]*+$))*+)",
    re.MULTILINE,
)
_DATA_KEY = re.compile(r"""(?:^|[{,])[ \t]*+["']?[\w.-]++["']?[ \t]*+[:=][ \t]*+""", re.MULTILINE)
_OBJECT_START = re.compile(r"^(?=[ \t]*+---[ \t\r]*+$|resource |data \"|variable |locals )", re.MULTILINE)


@dataclass(frozen=True)
class Leak:
    """Something that looks like a secret. It never holds the value."""

    place: Place
    kind: str


@dataclass(frozen=True, order=True)
class SecretSpan:
    """Where a secret is in a text."""

    start: int
    end: int
    kind: str


def find_leaks(files: Mapping[str, bytes]) -> list[Leak]:
    """Finds each line that holds something like a secret. Stand-ins do not count."""
    leaks: dict[Place, Leak] = {}
    for path in sorted(files):
        text = readable(files[path])
        line_ends = [found.start() for found in re.finditer("\n", text)]
        for span in secret_spans(text):
            place = Place(path, bisect_left(line_ends, span.start) + 1)
            leaks.setdefault(place, Leak(place, span.kind))
    return list(leaks.values())


def secret_spans(text: str) -> list[SecretSpan]:
    """Finds what looks like a secret in a text. The spans are in order and do not overlap."""
    found = [*_private_keys(text), *_tokens(text), *_named_values(text), *_secret_objects(text)]
    spans: list[SecretSpan] = []
    for span in sorted(found, key=lambda span: (span.start, -span.end)):
        value = text[span.start : span.end]
        is_template = "${" in value or "{{" in value
        if not is_template and not is_stand_in(value) and (not spans or span.start >= spans[-1].end):
            spans.append(span)
    return spans


def holds_stand_in(text: str) -> bool:
    """Whether the text has a stand-in where a password or a key would be."""
    values = (text[span.start : span.end] for span in (*_private_keys(text), *_named_values(text)))
    return any(len(value) > 1 and is_stand_in(value) for value in values)


def _private_keys(text: str) -> Iterator[SecretSpan]:
    """The library finds only a key's first line, which a stand-in has too."""
    return (SecretSpan(*found.span(1), "private key") for found in _PRIVATE_KEY.finditer(text))


@cache
def _token_patterns() -> list[tuple[str, re.Pattern[str], int]]:
    """Each kind, its pattern and the group that is secret. Only a detector's `verify` calls a host."""
    from detect_secrets.plugins import (
        aws,
        azure_storage_key,
        basic_auth,
        discord,
        github_token,
        gitlab_token,
        jwt,
        npm,
        openai,
        pypi_token,
        sendgrid,
        slack,
        stripe,
    )

    whole = (
        azure_storage_key.AzureStorageKeyDetector(),
        discord.DiscordBotTokenDetector(),
        github_token.GitHubTokenDetector(),
        gitlab_token.GitLabTokenDetector(),
        jwt.JwtTokenDetector(),
        openai.OpenAIDetector(),
        pypi_token.PypiTokenDetector(),
        sendgrid.SendGridDetector(),
        slack.SlackDetector(),
        stripe.StripeDetector(),
    )
    in_a_group = (aws.AWSKeyDetector(), basic_auth.BasicAuthDetector(), npm.NpmDetector())
    return [
        (detector.secret_type, pattern, min(pattern.groups, 1) if detector in in_a_group else 0)
        for detector in (*whole, *in_a_group)
        for pattern in detector.denylist
    ]


def _tokens(text: str) -> Iterator[SecretSpan]:
    for kind, pattern, group in _token_patterns():
        for start in range(0, len(text), _PIECE):
            for found in pattern.finditer(text, start, start + 2 * _PIECE):
                yield SecretSpan(*found.span(group), kind)


def _named_values(text: str) -> Iterator[SecretSpan]:
    position = 0
    while name := _BEFORE_VALUE.search(text, position):
        position = name.end()
        if not _NAMES_A_SECRET.search(text, max(name.start() - 30, 0), name.start()):
            for span in _value_at(text, position, "password or token"):
                position = span.end
                yield span


def _secret_objects(text: str) -> Iterator[SecretSpan]:
    """Every value of a Kubernetes Secret, whatever its key."""
    starts = [0, *(found.start() for found in _OBJECT_START.finditer(text)), len(text)]
    for start, end in pairwise(starts):
        if _SECRET_OBJECT.search(text, start, end):
            for data in _SECRET_DATA.finditer(text, start, end):
                for key in _DATA_KEY.finditer(text, *data.span(2)):
                    yield from _value_at(text, key.end(), "value of a Kubernetes Secret")


def _value_at(text: str, start: int, kind: str) -> Iterator[SecretSpan]:
    found = _VALUE.match(text, start, start + MAX_VALUE_CHARACTERS)
    if not found and _YAML_KEY.search(text, max(start - 100, 0), start):
        found = _WORDS.match(text, start, start + MAX_VALUE_CHARACTERS)
    if not found or not found.lastgroup:
        return
    value = found[found.lastgroup]
    if not _NO_SECRET.fullmatch(value) and not (found.lastgroup == "bare" and _EXPRESSION.fullmatch(value)):
        yield SecretSpan(*found.span(found.lastgroup), kind)
