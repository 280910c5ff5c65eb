"""Makes a pasted module stand alone: it needs no other cloud, and a placeholder fills each gap."""

import json
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

from bisect_service.domain.clouds import GOOGLE
from bisect_service.importer.extract import Block
from bisect_service.importer.guesses import guess, with_account
from bisect_service.importer.lexing import code_only
from bisect_service.repro.hcl.syntax import Edit, Entry, Source

# The providers that work with no account and no network.
OFFLINE = frozenset(
    [
        "archive",
        "cloudinit",
        "external",
        "helm",
        "kubectl",
        "kubernetes",
        "local",
        "null",
        "random",
        "terraform",
        "time",
        "tls",
    ]
)
AWS = "aws"  # runs on an emulator, which is worth its cost only in a report about it
CLUSTER_CLIENTS = ("kubernetes", "helm", "kubectl")
_TRAVERSAL = r"(?:\.[\w*-]{1,100}+|\[[^\[\]\n]{0,100}+\]){0,12}+"
_REFERENCE = re.compile(
    rf"(?<![\w.-])(?P<root>(?:var|local|module|data\.\w{{1,100}}+|[a-z0-9]{{1,40}}+_\w{{1,100}}+)\.[A-Za-z_][\w-]{{0,100}}+)(?P<rest>{_TRAVERSAL})"
)
_BOUND_NAME = re.compile(
    r'\bfor\s++(\w++)(?:\s*+,\s*+(\w++))?\s++in\b|\bdynamic\s++"(\w++)"|\biterator\s*+=\s*+(\w++)'
)
_ALIAS_USE = re.compile(r"\bprovider\s*+=\s*+(\w++)\.([\w-]++)")
_ALIAS = re.compile(r'\balias\s*+=\s*+"([\w-]++)"')
_DEPENDS_ON = re.compile(r"\bdepends_on\s*+=\s*+\[[^\]]*+\]")
_EMPTY_DEPENDS_ON = re.compile(r"\n[ \t]*+depends_on\s*+=\s*+\[\s*+\]")
_INTERPOLATED_STRING = re.compile(r'"\$\{("[\w-]*+")\}"')
_CREDENTIAL = re.compile(r"\b(?:host|token|exec|client_certificate|cluster_ca_certificate)\b")
_KEPT_SETTINGS = ("alias", "experiments", "ignore_labels", "ignore_annotations")


@dataclass
class GapFiller:
    """Edits the blocks of one folder so that they run with nothing else."""

    subjects: Collection[str]  # the providers that the report is about
    keep_provider_blocks: bool
    given: Collection[str]  # variables that have a value
    declared: set[str] = field(default_factory=set)  # starts with what files in JSON syntax declare
    assumed: list[str] = field(default_factory=list)
    variables: dict[str, object] = field(default_factory=dict)  # undeclared ones, with their placeholders
    locals: dict[str, object] = field(default_factory=dict)

    def fill(self, blocks: list[Block]) -> list[Block]:
        """The blocks that can run offline, edited, and then the declarations that they lack."""
        used = {provider_of(block) for block in blocks if block.head.startswith(("resource ", "data "))}
        wanted = (used & OFFLINE) | set(self.subjects or ["terraform"])
        kept = []
        for block in blocks:
            provider = provider_of(block)
            if provider and provider not in wanted:
                reason = "the report is not about that cloud" if provider in used else "nothing uses it"
                self.assumed.append(f"`{block.head}` is left out: {reason}.")
            else:
                kept.append(block._replace(text=self._edited(block, wanted)))
        if not kept:
            return []
        self.declared |= {name for block in kept for name in _declarations(block)}
        kept = [self._with_account(block._replace(text=self._with_placeholders(block))) for block in kept]
        return kept + [Block(kept[0].file, head, text) for head, text in self._additions(kept)]

    def note_references(self, text: str) -> None:
        """Declares the variables and locals that `text` uses, for configuration that is not edited."""
        for reference in _REFERENCE.finditer(text):
            if reference["root"] not in self.declared:
                self._declare(reference["root"])

    def _edited(self, block: Block, wanted: set[str | None]) -> str:
        kind, *labels = block.head.split()
        if kind == "terraform":
            return _requiring_only(block, wanted)
        if kind == "variable" and labels[0] not in self.given:
            return self._with_default(block, labels[0])
        if kind == "provider" and labels[0] in CLUSTER_CLIENTS and not self.keep_provider_blocks:
            return self._without_credentials(block, labels[0])
        if kind == "provider" and f"hashicorp/{labels[0]}" in GOOGLE.providers:
            return self._without_key(block)
        return block.text

    def _without_key(self, block: Block) -> str:
        """No run uses Google's key, so its file must not count as missing."""
        source = _source(block)
        keys = [
            key for each in source.root.labelled("provider") for key in each.value.named(*GOOGLE.overriding)
        ]
        if keys:
            self.assumed.append(f"`{block.head}` uses made-up credentials in place of the reporter's.")
        return _without(keys, source)

    def _with_account(self, block: Block) -> Block:
        text = with_account(block.text)
        if text != block.text:
            self.assumed.append("The emulator's account takes the place of one that an ARN blanks out.")
        return block._replace(text=text)

    def _with_default(self, block: Block, name: str) -> str:
        body = next((each.value for each in _source(block).root.labelled("variable")), None)
        if not body or body.get("default"):
            return block.text
        declared_type = body.get("type")
        value = json.dumps(guess(name, declared_type.text if declared_type else None))
        self.assumed.append(f"var.{name} has no value in the report; {value} takes its place.")
        inside = block.text[block.text.index("{") + 1 : -1].strip()
        return _without_blank_lines(f'variable "{name}" {{\n  {inside}\n  default = {value}\n}}')

    def _without_credentials(self, block: Block, provider: str) -> str:
        if not _CREDENTIAL.search(code_only(block.text)):
            return block.text
        self.assumed.append(f"`{block.head}` uses the sandbox's cluster in place of the reporter's.")
        source = _source(block)
        lines = [
            source.data[entry.start : entry.value.end].decode()
            for each in source.root.labelled("provider")
            for entry in each.value.named(*_KEPT_SETTINGS)
        ]
        return _provider_block(provider, lines, nested_as_value="kubernetes = {" in block.text)

    def _with_placeholders(self, block: Block) -> str:
        """The block with each reference to something undeclared either declared, replaced or removed."""
        if block.head in ("moved", "import", "removed"):  # these hold addresses, not references
            return block.text
        text, code = block.text, code_only(block.text)
        bound = {name for names in _BOUND_NAME.findall(text) for name in names}
        depends_on = _DEPENDS_ON.search(code)
        result, position = [], 0
        for reference in _REFERENCE.finditer(code):
            root, start, end = reference["root"], *reference.span()
            if root in self.declared or root.partition(".")[0] in bound:
                continue
            if depends_on and depends_on.start() < start < depends_on.end():
                replacement = ""
                if code.startswith(",", end):
                    end += 1
                self.assumed.append(f"{root} is not in the report, so nothing waits for it.")
            elif not reference["rest"] and self._declare(root):
                continue
            else:
                attribute = reference["rest"].rpartition(".")[2]
                replacement = json.dumps(guess(attribute, None, root.rpartition(".")[2]))
                self.assumed.append(f"{text[start:end]} is not in the report; {replacement} takes its place.")
            result += [text[position:start], replacement]
            position = end
        filled = _INTERPOLATED_STRING.sub(r"\1", "".join([*result, text[position:]]))
        return _EMPTY_DEPENDS_ON.sub("", filled)

    def _declare(self, root: str) -> bool:
        """Gives a variable or a local a placeholder. Returns False for anything else."""
        kind, _, name = root.partition(".")
        if kind == "var":
            self.variables[name] = guess(name, None)
        elif kind == "local":
            self.locals[name] = guess(name, None)
        return kind in ("var", "local")

    def _additions(self, blocks: list[Block]) -> Iterator[tuple[str, str]]:
        """The head and the text of each block that has to be added."""
        for name, value in self.variables.items():
            body = ""
            if name not in self.given:
                body = f"\n  default = {json.dumps(value)}\n"
                self.assumed.append(f"var.{name} is not declared; {json.dumps(value)} takes its place.")
            yield f"variable {name}", f'variable "{name}" {{{body}}}'
        for name, value in self.locals.items():
            self.assumed.append(f"local.{name} is not declared; {json.dumps(value)} takes its place.")
            yield "locals", f"locals {{\n  {name} = {json.dumps(value)}\n}}"
        aliases = {alias for block in blocks for alias in _ALIAS.findall(block.text)}
        uses = [use for block in blocks for use in _ALIAS_USE.findall(code_only(block.text))]
        for provider, alias in dict.fromkeys(uses):
            if alias not in aliases and f"{provider}.{alias}" not in self.declared:
                self.assumed.append(
                    f"The provider configuration {provider}.{alias} is not in the report; one is added."
                )
                yield f"provider {provider}", _provider_block(provider, [f'alias = "{alias}"'])


def provider_of(block: Block) -> str | None:
    """The type of the provider that a block belongs to, such as kubernetes."""
    kind, *labels = block.head.split()
    return labels[0].partition("_")[0] if kind in ("resource", "data", "ephemeral", "provider") else None


def _source(block: Block) -> Source:
    return Source("main.tf", block.text.encode())


def _requiring_only(block: Block, wanted: set[str | None]) -> str:
    """A terraform block without the required providers that are not wanted."""
    source = _source(block)
    unwanted = [
        entry
        for settings in source.root.blocks("terraform")
        for required in settings.blocks("required_providers")
        for entry in required.entries
        if entry.name not in wanted
    ]
    return _without(unwanted, source)


def _without(entries: list[Entry], source: Source) -> str:
    edits = [Edit(entry.start, entry.value.end, b"") for entry in entries]
    return _without_blank_lines(source.edited(edits).decode())


def _declarations(block: Block) -> list[str]:
    """The names by which other blocks can refer to this one."""
    kind, *labels = block.head.split()
    if kind == "locals":
        return [
            f"local.{each.name}" for body in _source(block).root.blocks("locals") for each in body.entries
        ]
    prefix = {"resource": "", "variable": "var."}.get(kind, f"{kind}.")
    return [prefix + ".".join(labels)]


def _provider_block(provider: str, lines: list[str], nested_as_value: bool = False) -> str:
    """A provider block with these lines. A client of a cluster is pointed at the sandbox's."""
    setting = 'config_path = "kubeconfig"'
    if provider == "helm":
        opening = "kubernetes = {" if nested_as_value else "kubernetes {"
        setting = f"{opening}\n    {setting}\n  }}"
    if provider in CLUSTER_CLIENTS:
        lines = [*lines, setting]
    return "".join([f'provider "{provider}" {{\n', *(f"  {line}\n" for line in lines), "}"])


def _without_blank_lines(text: str) -> str:
    """Removes the lines that hold only the indentation of something that was taken out."""
    return re.sub(r"\n[ \t]++(?=\n)", "", text)
