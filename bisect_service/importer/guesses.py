"""Values for what a report leaves out, guessed from names and types."""

import json
import re

from bisect_service.repro.hcl.syntax import Node

_ACCOUNT = "123456789012"
_POLICY = {
    "Version": "2012-10-17",
    "Statement": [
        {"Effect": "Allow", "Action": "sts:AssumeRole", "Principal": {"Service": "ec2.amazonaws.com"}}
    ],
}
# Providers check the form of these before they do anything else. Each has a pattern for its name.
_WELL_FORMED = [
    (r"(^|_)region$", "us-east-1"),
    (r"(^|_)account(_id)?$", _ACCOUNT),
    (r"(^|_)(availability_zone|az)$", "us-east-1a"),
    (r"(^|_)cidr(_block)?$", "10.0.0.0/16"),
    (r"(^|_)arn$", f"arn:aws:iam::{_ACCOUNT}:role/placeholder"),
    (r"(^|_)(policy|json)$", json.dumps(_POLICY)),
    (r"(^|_)ip(_address)?$", "10.0.0.1"),
    (r"(^|_)(url|endpoint)$", "https://example.invalid"),
    (r"(^|_)version$", "1.0.0"),
]
# A pattern for a name, and the placeholder for whatever matches it.
_GUESSES: list[tuple[str, object]] = [
    (r"(^|_)(ids|list|types|arns|names|subnets|zones|azs|hosts|users|cidrs)$", ["a"]),
    (r"(^|_)(count|replicas|port|size|days?|hours|seconds|number|length|timeout)$|^(num|max|min)_", 1),
    (r"(^|_)enabled?(_|$)|^(is|use|create)_", True),
    (r"(^|_)(tags|labels|annotations|context|map|keepers|triggers)$", {"a": "a"}),
]
_MAX_DEPTH = 20
_BLANKED_ACCOUNT = re.compile(
    r"(\barn:aws[\w-]{0,20}+:[\w-]{1,40}+:[\w-]{0,30}+:)"
    r"(?!aws[\w-]{0,20}+:|cloudfront:|\d{12}:)[\w<>\[\]*. -]{3,40}+(?=:)"
)


def guess(name: str, word: str | None = None) -> object:
    """A placeholder that suits a name. A string is made from `word` or the name."""
    shaped = next((value for pattern, value in _GUESSES if re.search(pattern, name)), None)
    return guess_text(name, word) if shaped is None else shaped


def guess_text(name: str, word: str | None = None) -> str:
    """A string that suits a name."""
    well_formed = next((text for pattern, text in _WELL_FORMED if re.search(pattern, name)), None)
    return well_formed or re.sub(r"[^a-z0-9]+", "-", (word or name).lower()).strip("-") or "placeholder"


def guess_of_type(name: str, type_: Node | None, depth: int = 0) -> object:
    """A placeholder of a variable's declared type. A collection has one element, so that it is used."""
    if type_ is None or depth > _MAX_DEPTH:
        return guess(name)
    kind, arguments = type_.call or (type_.text.strip('"'), [])
    inner = next(iter(arguments), None)

    def part(its_name: str, its_type: Node | None) -> object:
        return guess_of_type(its_name, its_type, depth + 1) if its_type else "a"

    match kind:
        case "string":
            return guess_text(name)
        case "number":
            return 1
        case "bool":
            return True
        case "list" | "set":
            return [part(name.removesuffix("s"), inner)]
        case "map":
            return {"a": part(name.removesuffix("s"), inner)}
        case "tuple" if inner:
            return [part(name, each) for each in inner.items or ()]
        case "object" if inner:
            needed = (each for each in inner.entries if not each.value.text.startswith("optional("))
            return {each.name: part(each.name, each.value) for each in needed}
    return guess(name)


def with_account(text: str) -> str:
    """The text with an account's number wherever an ARN has something like XXXX or <account> for one."""
    return _BLANKED_ACCOUNT.sub(rf"\g<1>{_ACCOUNT}", text)
