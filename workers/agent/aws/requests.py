"""One request to AWS, and the answer to it."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple
from urllib.parse import parse_qs

_CREDENTIAL = re.compile(r"Credential=([^/]+)/\d+/([^/]*)/([^/]+)/")
ACCOUNT_HEADER = "x-moto-account-id"


class Unserved(Exception):
    """The emulator cannot answer a request as AWS would."""


class Signature(NamedTuple):
    """Whom a request is signed by, and for where. Each is empty if it is not signed."""

    access_key: str = ""
    region: str = ""
    service: str = ""


class Answer(NamedTuple):
    """An HTTP response."""

    status: int
    headers: list[tuple[str, str]]
    body: bytes


@dataclass(frozen=True)
class Request:
    """An HTTP request, read whole."""

    method: str
    host: str
    path: str  # as it was sent, still quoted
    query: str
    headers: dict[str, str]  # by name in lower case
    body: bytes

    @cached_property
    def signature(self) -> Signature:
        found = _CREDENTIAL.search(self.headers.get("authorization", ""))
        return Signature(*found.groups()) if found else Signature()

    @cached_property
    def parameters(self) -> dict[str, str]:
        """Those of the query and, where the body is a form, of that too."""
        is_form = self.headers.get("content-type", "").startswith("application/x-www-form-urlencoded")
        text = f"{self.query}&{self.body.decode(errors='replace') if is_form else ''}"
        return {name: values[0] for name, values in parse_qs(text, keep_blank_values=True).items()}

    @property
    def account(self) -> str:
        """The account in which moto is told to carry it out."""
        return self.headers[ACCOUNT_HEADER]

    def values_of(self, name: str) -> list[str]:
        """A list among the parameters, which EC2 sends as `Name.1`, `Name.2` and so on."""
        return [value for key, value in self.parameters.items() if key.rpartition(".")[0] == name]

    @cached_property
    def bucket_in_host(self) -> str | None:
        """The bucket that a request to S3 names in its host, and not in its path."""
        found = re.fullmatch(r"(.+)\.s3[.-](?!control)[\w.-]+", self.host)
        return found[1] if found else None


AskMoto = Callable[[Request], Answer]
