"""Declares a resource that a report uses and does not show, where its provider can run."""

from collections.abc import Collection

from bisect_service.importer.guesses import guess_text
from bisect_service.importer.placeholders import marked
from bisect_service.importer.providers import AWS
from bisect_service.importer.references import Reference

_SELF_CONTAINED = ("null", "random", "terraform", "time", "tls", "local")
# Kinds that need nothing but a name. Any other needs more than can be guessed, or a node to run on.
_NAMED_KINDS = ("namespace", "config_map", "secret")
_DATA_WITHOUT_ARGUMENTS = ("aws_caller_identity", "aws_region", "aws_partition", "aws_availability_zones")
# What the commonest types need. For the others, Terraform's errors say what to add.
_ARGUMENTS: dict[str, dict[str, object]] = {
    "random_id": {"byte_length": 4},
    "random_string": {"length": 8, "special": False, "upper": False},
    "random_password": {"length": 16},
    "time_rotating": {"rotation_days": 1},
    "tls_private_key": {"algorithm": "RSA"},
    "aws_vpc": {"cidr_block": guess_text("cidr_block")},
    "aws_iam_role": {"assume_role_policy": guess_text("policy")},
}


def can_declare(reference: Reference, providers: Collection[str]) -> bool:
    """Whether a block for what this refers to could work, among the `providers` that the draft has."""
    if reference.kind == "data":
        return AWS in providers and reference.root.split(".")[1] in _DATA_WITHOUT_ARGUMENTS
    if reference.rest.startswith(("[each.", '["')):  # its keys are not known
        return False
    provider, _, kind = reference.kind.partition("_")
    if provider == "kubernetes":
        return provider in providers and kind.removesuffix("_v1") in _NAMED_KINDS
    return bool(kind) and (provider in _SELF_CONTAINED or (provider == AWS and AWS in providers))


def declaration_of(reference: Reference) -> str:
    """The smallest block that the reference can refer to."""
    *data, type_, name = reference.root.split(".")
    lines = [marked("count", 1)] if reference.rest.startswith(("[", ".*", ".0")) else []
    lines += [marked(*argument) for argument in _ARGUMENTS.get(type_, {}).items()]
    if type_.startswith("kubernetes_"):
        lines += ["  metadata {", f"  {marked('name', guess_text('name', name))}", "  }"]
    return "\n".join([f'{"data" if data else "resource"} "{type_}" "{name}" {{', *lines, "}"])
