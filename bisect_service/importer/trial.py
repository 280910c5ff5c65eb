"""One real run of a draft, and where in the draft its errors lie."""

import re
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from bisect_service.domain.transcript import Transcript
from bisect_service.importer.configuration import OVERLAY
from bisect_service.importer.extract import head_of
from bisect_service.importer.placeholders import Placeholder, made_up_blocks, placeholders_in
from bisect_service.importer.provider_blocks import source_of
from bisect_service.importer.references import references_in
from bisect_service.outcome.diagnostics import Diagnostic, errors_in, split_output
from bisect_service.outcome.parsed_run import ParsedRun, parse_run
from bisect_service.repro.model import Files, Repro

_PLACE = re.compile(r"(.+) line (\d++)")
_FOR_EACH = re.compile(r"^[ \t]*+for_each\b.*+", re.MULTILINE)


class Site(NamedTuple):
    """A line of a draft, with the top-level block around it."""

    path: str
    line: int
    block: str

    @property
    def address(self) -> str:
        """Such as aws_vpc.main or data.aws_ami.newest. Empty for a block that is neither kind."""
        kind, *labels = head_of(self.block.partition("{")[0]).split() or [""]
        return {"resource": ".".join(labels), "data": ".".join([kind, *labels])}.get(kind, "")


@dataclass
class Trial:
    """A draft's files, loaded as a repro, and what a run of that printed."""

    files: Files
    repro: Repro
    transcript: Transcript

    @cached_property
    def reading(self) -> ParsedRun:
        return parse_run(self.transcript, self.repro.symptom, self.repro.accept)

    @cached_property
    def texts(self) -> dict[str, str]:
        """The Terraform files in native syntax."""
        return {path: data.decode() for path, data in self.files.items() if path.endswith((".tf", ".tofu"))}

    @cached_property
    def errors(self) -> list[Diagnostic]:
        """Those of the command that ended the run."""
        return [error for entry in self.transcript[-1:] for error in errors_in(split_output(entry.output))]

    @cached_property
    def placeholders(self) -> list[Placeholder]:
        return list(placeholders_in(self.texts))

    @cached_property
    def made_up_blocks(self) -> set[str]:
        return made_up_blocks(self.texts)

    def site_of(self, error: Diagnostic) -> Site | None:
        """Where an error points, in the file that its step had."""
        if not (place := _PLACE.fullmatch(error.place)):
            return None
        path, line = place[1], int(place[2])
        steps = self.repro.experiment.steps[: max(self.transcript[-1].step, 1)]
        if any(step.write for step in steps) and f"{OVERLAY}/{path}" in self.texts:
            path = f"{OVERLAY}/{path}"
        if path not in self.texts:
            return None
        source = source_of(self.texts[path])
        for entry in source.root.entries:
            if entry.place.line == line or line <= (source.place(entry.value.end).line or 0):
                return Site(path, line, source.data[entry.start : entry.value.end].decode())
        return None

    def placeholders_behind(self, error: Diagnostic) -> list[Placeholder]:
        """The made-up values that reach the lines which an error quotes, the nearest first."""
        site, reached = self.site_of(error), self.reached_by(error)
        on_line = [each for each in self.placeholders if site and (each.path, each.line) == site[:2]]
        return on_line + [
            each for address in reached for each in self.placeholders if each.address == address
        ]

    def reached_by(self, error: Diagnostic) -> list[str]:
        """What the quoted lines refer to, and what that refers to through locals and modules' inputs."""
        code, site = error.source, self.site_of(error)
        if site and re.search(r"\.(?:value|key)\b", code):
            code += "\n" + "\n".join(_FOR_EACH.findall(site.block))
        reached = list(dict.fromkeys(each.root for each in references_in(code)))
        for address in reached:  # which grows meanwhile
            further = (each.root for text in self._definitions[address] for each in references_in(text))
            reached += [each for each in dict.fromkeys(further) if each not in reached]
        return reached

    @cached_property
    def _definitions(self) -> dict[str, list[str]]:
        definitions = defaultdict(list)
        for text in self.texts.values():
            root = source_of(text).root
            bodies = [("local", body) for body in root.blocks("locals")]
            for kind, body in bodies + [("var", call.value) for call in root.labelled("module")]:
                for entry in body.entries:
                    definitions[f"{kind}.{entry.name}"].append(entry.value.text)
        return definitions
