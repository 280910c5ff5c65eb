"""Makes a pasted module stand alone: it needs no other cloud, and a placeholder fills each gap."""

import json
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

from bisect_service.domain.clouds import GOOGLE
from bisect_service.domain.draft import Symptom
from bisect_service.importer.declarations import can_declare, declaration_of
from bisect_service.importer.extract import Block
from bisect_service.importer.guesses import guess_of_type, with_account
from bisect_service.importer.lexing import code_only
from bisect_service.importer.placeholders import marked
from bisect_service.importer.provider_blocks import (
    on_test_cluster,
    provider_block,
    requiring_only,
    source_of,
    without_google_key,
)
from bisect_service.importer.providers import CLUSTER_CLIENTS, OFFLINE, provider_of
from bisect_service.importer.references import Reference, references_in, rewritten, value_for

_ALIAS_USE = re.compile(r"\bprovider\s*+=\s*+(\w++)\.([\w-]++)")
_PROVIDER_FUNCTION = re.compile(r"\bprovider::(\w++)::")
_ALIAS = re.compile(r'\balias\s*+=\s*+"([\w-]++)"')
# The provider that kubernetes_manifest began in.
_ALPHA = re.compile(r"\n[ \t]*+provider\s*+=\s*+kubernetes-alpha\b.*+")
_ALLOWED_VALUE = re.compile(r'\bcontains\(\s*+\[\s*+"([^"$\n]{1,100}+)"')
# What makes each of these types wait for a controller or a node, which the sandbox's cluster lacks.
_WAITS = {
    **dict.fromkeys(("deployment", "stateful_set", "daemonset", "daemon_set"), "wait_for_rollout"),
    "persistent_volume_claim": "wait_until_bound",
    "job": "wait_for_completion",
}
_ABOUT_A_WAIT = re.compile(r"wait|time(?:d )?out|deadline", re.IGNORECASE)


@dataclass
class GapFiller:
    """Edits the blocks of one folder so that they run with nothing else."""

    subjects: Collection[str]  # the providers that the report is about
    symptom: Symptom
    given: Collection[str]  # variables that have a value
    is_root: bool
    is_helm_3: bool  # which writes its cluster's settings as a value, and not as a block
    declared: set[str] = field(default_factory=set)  # starts with what files in JSON syntax declare
    assumed: list[str] = field(default_factory=list)
    _wanted: set[str] = field(default_factory=set)
    _kept: list[Block] = field(default_factory=list)
    _added: dict[str, str] = field(default_factory=dict)  # the text of each made-up block, by its address

    def fill(self, blocks: list[Block]) -> list[Block]:
        """The blocks that can run offline, edited. `additions` then has the declarations that they lack."""
        used = {provider_of(block.head) for block in blocks if not block.head.startswith("provider ")}
        used |= {name for block in blocks for name in _PROVIDER_FUNCTION.findall(block.text)}
        self._wanted = {name for name in OFFLINE if name in used} | set(self.subjects or ["terraform"])
        kept = []
        for block in blocks:
            provider = provider_of(block.head)
            if provider and provider not in self._wanted:
                reason = "the report is not about that cloud" if provider in used else "nothing uses it"
                self.assumed.append(f"`{block.head}` is left out: {reason}.")
            else:
                kept.append(block._replace(text=self._edited(block)))
        self.declared |= {name for block in kept for name in _declarations(block)}
        self._kept = [block._replace(text=self._with_placeholders(block)) for block in kept]
        return self._kept

    def note_references(self, text: str) -> None:
        """Declares the variables and locals that `text` uses, for configuration that is not edited."""
        for reference in references_in(text):
            if reference.root not in self.declared and reference.kind in ("var", "local"):
                self._add_value(reference.root, value_for(reference, text))

    def additions(self) -> list[str]:
        """The blocks that were made up."""
        return [*self._added.values(), *self._lacking_providers()]

    def _edited(self, block: Block) -> str:
        kind, *labels = block.head.split()
        text = self._noted(block.text, with_account(block.text), "An ARN has the emulator's account.")
        if kind == "terraform":
            return requiring_only(text, self._wanted)
        if kind == "variable" and labels[0] not in self.given:
            return self._with_default(text, labels[0])
        if kind == "provider" and labels[0] in CLUSTER_CLIENTS and not self.symptom.in_provider_block:
            change = f"`{block.head}` uses the sandbox's cluster in place of the reporter's."
            return self._noted(text, on_test_cluster(text, labels[0], self.is_helm_3), change)
        if kind == "provider" and f"hashicorp/{labels[0]}" in GOOGLE.providers:
            change = f"`{block.head}` uses made-up credentials in place of the reporter's."
            return self._noted(text, without_google_key(text), change)
        if kind == "resource" and provider_of(block.head) == "kubernetes":
            return self._without_waiting(_ALPHA.sub("", text), block.head)
        return text

    def _noted(self, text: str, edited: str, change: str) -> str:
        if edited != text:
            self.assumed.append(change)
        return edited

    def _without_waiting(self, text: str, head: str) -> str:
        kind = head.split()[1].removeprefix("kubernetes_").removesuffix("_v1")
        argument = "wait_for_load_balancer" if '"LoadBalancer"' in text else _WAITS.get(kind)
        if not argument or argument in text or _ABOUT_A_WAIT.search(" ".join(self.symptom.phrases)):
            return text
        change = f"`{head}` does not wait, since the sandbox's cluster has no nodes."
        return self._noted(text, text.replace("{\n", f"{{\n{marked(argument, False)}\n", 1), change)

    def _with_default(self, text: str, name: str) -> str:
        body = next((each.value for each in source_of(text).root.labelled("variable")), None)
        if not body or body.get("default"):
            return text
        value = guess_of_type(name, body.get("type"))
        if isinstance(value, str) and (allowed := _ALLOWED_VALUE.search(text)):
            value = allowed[1]
        self.assumed.append(f"var.{name} has no value in the report; {json.dumps(value)} takes its place.")
        inside = text[text.index("{") + 1 : -1].strip()
        lines = [f'variable "{name}" {{', *[f"  {inside}"] * bool(inside), marked("default", value), "}"]
        return "\n".join(lines)

    def _with_placeholders(self, block: Block) -> str:
        """The block with each reference to something undeclared either declared, replaced or removed."""
        if block.head in ("moved", "removed") or self.symptom.passes_wrongly:  # a gap may be the point
            return block.text
        changes = []
        for reference in references_in(block.text):
            is_target = block.head == "import" and block.text[: reference.start].rstrip(" =").endswith("to")
            if reference.root not in self.declared and not is_target:
                replacement = self._replacement_for(reference, block.text)
                changes += [] if replacement is None else [(reference, replacement)]
        return rewritten(block.text, changes)

    def _replacement_for(self, reference: Reference, text: str) -> str | None:
        """What to write in place of a reference. None if it can stay, since its subject is now declared."""
        root = reference.root
        if reference.listed_in != "depends_on" and can_declare(reference, self._wanted):
            if root not in self._added:
                self._added[root] = declaration_of(reference)
                self.assumed.append(f"{root} is not in the report, so the smallest such block is added.")
            return None
        if reference.listed_in:
            self.assumed.append(
                f"{root} is not in the report, so it is taken out of `{reference.listed_in}`."
            )
            return ""
        value = value_for(reference, text)
        if reference.kind in ("var", "local") and not reference.rest:
            self._add_value(root, value)
            return None
        self._add_value(f"local.{reference.local_name}", value, text[reference.start : reference.end])
        return f"local.{reference.local_name}"

    def _add_value(self, address: str, value: object, in_place_of: str = "") -> None:
        if address in self._added:
            return
        kind, _, name = address.partition(".")
        if kind == "var" and name in self.given:
            self._added[address] = f'variable "{name}" {{}}'
            return
        head, key = (f'variable "{name}"', "default") if kind == "var" else ("locals", name)
        self._added[address] = f"{head} {{\n{marked(key, value)}\n}}"
        lack = f"{in_place_of} is not in the report" if in_place_of else f"{address} is not declared"
        self.assumed.append(f"{lack}; {json.dumps(value)} takes its place.")

    def _lacking_providers(self) -> Iterator[str]:
        texts = [block.text for block in self._kept]
        aliases = {alias for text in texts for alias in _ALIAS.findall(text)}
        for provider, alias in dict.fromkeys(
            use for text in texts for use in _ALIAS_USE.findall(code_only(text))
        ):
            if alias not in aliases and f"{provider}.{alias}" not in self.declared:
                self.assumed.append(
                    f"The provider configuration {provider}.{alias} is not in the report; one is added."
                )
                yield provider_block(provider, [f'alias = "{alias}"'], self.is_helm_3)
        called = {name for text in texts for name in _PROVIDER_FUNCTION.findall(text)} & self._wanted
        if called and not any("required_providers" in text for text in texts):
            self.assumed.append("The providers whose functions are called are listed as required.")
            owners = {name: "terraform.io/builtin" if name == "terraform" else "hashicorp" for name in called}
            lines = [f'    {name} = {{ source = "{owners[name]}/{name}" }}' for name in sorted(called)]
            yield "\n".join(["terraform {", "  required_providers {", *lines, "  }", "}"])
        if self.is_root and "helm" in self._wanted and "provider.helm" not in self.declared:
            self.assumed.append(
                "The helm provider has no block in the report; it uses the sandbox's cluster."
            )
            yield provider_block("helm", [], self.is_helm_3)


def _declarations(block: Block) -> list[str]:
    """The names by which other blocks can refer to this one."""
    kind, *labels = block.head.split()
    if kind == "locals":
        bodies = source_of(block.text).root.blocks("locals")
        return [f"local.{each.name}" for body in bodies for each in body.entries]
    prefix = {"resource": "", "variable": "var."}.get(kind, f"{kind}.")
    return [prefix + ".".join(labels)]
