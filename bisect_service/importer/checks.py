"""Makes a check of an output's expected value and its actual one."""

import re
from typing import NamedTuple

from bisect_service.domain.draft import Symptom
from bisect_service.importer.extract import Block
from bisect_service.importer.form import answer_to, parts_of
from bisect_service.importer.lexing import code_only
from bisect_service.importer.provider_blocks import source_of

FILE = "check.tf"

_PLAN_MARK = re.compile(r"^([ \t]*+)\+ ", re.MULTILINE)
_KEY_OR_CONVERSION = re.compile(
    r"[\w-]++\s*+=|\bto(?:list|set|map|string|number|bool)\(|\b(?:true|false|null)\b"
)
_MAX_CHARACTERS = 4_000
_MAX_OUTPUTS = 20
# Every release since 0.12 quotes the text that `tobool` refuses, so a third value is told from both.
_CHECK = """locals {{
  check_value    = jsonencode({value})
  check_expected = jsonencode({expected})
  check_reported = jsonencode({actual})
  check_message  = local.check_value == local.check_reported ? "{wrong}" : "{name} has a third value"
}}

output "check" {{
  value = tobool(local.check_value == local.check_expected ? "true" : local.check_message)
}}"""


class Check(NamedTuple):
    """Code that fails unless an output has the expected value, and the failure for the reported one."""

    name: str
    block: Block
    symptom: Symptom


def check_for(report: str, blocks: list[Block]) -> Check | None:
    """A check of the first output for which the report gives two different values."""
    outputs = [block for block in blocks if block.head.startswith("output ") and "/" not in block.file]
    sections = [answer_to(question, report)[:_MAX_CHARACTERS] for question in ("expected", "actual")]
    for block in outputs[:_MAX_OUTPUTS]:
        name = block.head.split()[1]
        expected, actual = (_value_in(section, name, len(outputs) == 1) for section in sections)
        value = next(
            (each.value.get("value") for each in source_of(block.text).root.labelled("output")), None
        )
        if value and expected and actual and expected.split() != actual.split():
            wrong = f"{name} has the reported wrong value"
            text = _CHECK.format(value=value.text, expected=expected, actual=actual, wrong=wrong, name=name)
            said = f'cannot convert "{wrong}"'
            return Check(name, Block(FILE, "locals", text), Symptom(said, (said,)))
    return None


def _value_in(section: str, name: str, is_only_output: bool) -> str | None:
    """What follows `NAME =`. For the only output, a literal that stands alone in code will do too."""
    section = _PLAN_MARK.sub(r"\1", section)
    start = re.search(rf'(?<![\w.-])"?{re.escape(name)}"?\s*+=\s*+', section)
    if start:
        lines = section[start.end() :].partition("`")[0].split("\n")
        return next(
            filter(_is_literal, ("\n".join(lines[:end]) for end in range(1, len(lines[:80]) + 1))), None
        )
    parts = list(parts_of(section))
    code = [part.text.strip() for part in parts if part.is_fenced]
    code += [span for part in parts if not part.is_fenced for span in re.findall(r"`([^`\n]++)`", part.text)]
    literals = list(filter(_is_literal, code))
    return literals[0] if is_only_output and len(literals) == 1 else None


def _is_literal(text: str) -> bool:
    words = re.search("[A-Za-z]", _KEY_OR_CONVERSION.sub("", code_only(text)))
    return bool(text.strip()) and not words and "#" not in text and not source_of(f"a = {text}\n").doubtful
