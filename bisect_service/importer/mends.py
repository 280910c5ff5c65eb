"""Mends the one thing that Terraform's error says is wrong with a draft."""

import json
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from bisect_service.domain.draft import Symptom
from bisect_service.importer import placeholders
from bisect_service.importer.configuration import OVERLAY
from bisect_service.importer.evidence import is_ours
from bisect_service.importer.guesses import guess, guess_text
from bisect_service.importer.made_up_files import CHART, CHART_FILES, file_for
from bisect_service.importer.namespaces import with_namespaces
from bisect_service.importer.placeholders import MARK, Placeholder, is_made_up, marked
from bisect_service.importer.references import references_in, rewritten, value_for
from bisect_service.importer.trial import Site, Trial
from bisect_service.outcome.diagnostics import Diagnostic
from bisect_service.outcome.failure import is_unsupported, of_diagnostic
from bisect_service.repro.model import Files

_NO_NAMESPACE = re.compile(r'namespaces "([a-z0-9-]{1,63}+)" not found')
_NO_CHART = re.compile(
    r"(?i)could not download chart|(?:locate|locating) chart|no cached repo|not a valid chart repository"
    r"|non-absolute URLs|repo \S++ not found|path \S++ not found"
    r"|Chart.yaml file is missing|OCI Registry|failed to download"
)
_CHART_SETTING = re.compile(r"\n[ \t]*+(?:chart|version|repository\w*+)[ \t]*+=.*+")
# A bucket that is named, and is not one of the draft's resources.
_BUCKET = re.compile(r"^[ \t]*+bucket[ \t]*+= (?!.*(?:aws_s3_bucket|each|count)\.)(.++)", re.MULTILINE)
_LACKS_ARGUMENT = re.compile(
    r'The argument "(\w++)" is required|one of `(\w++),[^`]*+` must be|"(\w++)": required field'
    r"|No attribute specified when .{0,30}? of \[(\w++)|attributes must be configured: \[(\w++)"
)
_LACKS_BLOCK = re.compile(r"Insufficient (\w++) blocks")
_OPTIONS = re.compile(r'one of:? \[\s*+(?:\\?")*+([\w.-]++)')
_OPENS_BLOCK = re.compile(r"([^{]*+\{)(.*?)(\}?)\s*+")
# The kind of value that an error asks for.
_WANTED = [
    (r"must be a map|(?:map|object)(?: of [\w ]{1,30}?)?(?: is)? required|must be maps|to map", "map"),
    (
        r"(?:list|set|tuple)(?: of [\w ]{1,30}?)?(?: is)? required|iterable|any indices|to (?:set|list)",
        "list",
    ),
    (r"number(?: is)? required", "number"),
    (r"bool(?: is)? required|of type bool", "bool"),
    (r"string(?: is)? required|in a string template", "string"),
]


class Mend(NamedTuple):
    """A draft with one thing changed."""

    files: Files
    assumed: str
    lacking: str = ""  # what is missing if the failure does not show even so. The change is then taken back


class Mender:
    """Mends a draft, and remembers the values that it has tried."""

    def __init__(self, symptom: Symptom) -> None:
        self._symptom = symptom
        self._tried: dict[tuple[str, str], set[str]] = defaultdict(set)

    def mend(self, files: Files, trial: Trial) -> Mend | None:
        """The first change to `files` that one of the trial's errors calls for. Leaving out comes last."""
        gentle = (mend for error in trial.errors for mend in self._gentle_mends(files, trial, error))
        removals = (mend for error in trial.errors for mend in self._removals(files, trial, error))
        return next(gentle, None) or next(removals, None)

    def _gentle_mends(self, files: Files, trial: Trial, error: Diagnostic) -> Iterator[Mend]:
        said, site = error.worded(), trial.site_of(error)
        if (namespace := _NO_NAMESPACE.search(said)) and self._is_new("namespace", "", namespace[1]):
            yield Mend(with_namespaces(files, [namespace[1]]), f"The namespace {namespace[1]} exists.")
        if site and "helm_" in site.address and CHART not in site.block and _NO_CHART.search(said):
            yield _with_chart(files, site)
        elif site and "NoSuchBucket" in said and (bucket := _BUCKET.search(site.block)):
            yield _with_bucket(files, site, bucket)
        elif (made := file_for(error)) and made.path not in files:
            lacking = f"The {made.name}, which the configuration reads."
            yield Mend(
                {**files, made.path: made.content},
                f"A made-up file takes the place of the {made.name}.",
                lacking,
            )
        # With no words to go by, the reporter's own mistake may be what the report is about.
        if site and (self._symptom.is_stated or is_made_up(site.path)):
            yield from _completions(files, site, said)
        for placeholder in trial.placeholders_behind(error):
            yield from self._other_values(files, placeholder, error)

    def _other_values(self, files: Files, placeholder: Placeholder, error: Diagnostic) -> Iterator[Mend]:
        address, said = placeholder.address, error.worded()
        name = address.rpartition(".")[2]
        if error.summary == "Unsupported argument" and f'"{address}"' in said:
            yield Mend(_with_line(files, placeholder.path, placeholder.line, None), "")
        if is_unsupported(error):
            return
        of_kind = {"string": guess_text(name), "number": 1, "bool": True, "list": ["a"], "map": {"a": "a"}}
        wanted = [of_kind[kind] for words, kind in _WANTED if re.search(words, said)]
        self._is_new(placeholder.path, address, placeholder.value)
        for value in [*_OPTIONS.findall(said), *wanted, *of_kind.values()]:
            if self._is_new(placeholder.path, address, json.dumps(value)):
                line = marked("default" if address.startswith("var.") else name, value)
                changed = f"{address} is {json.dumps(value)}, since a run refused {placeholder.value}."
                yield Mend(_with_line(files, placeholder.path, placeholder.line, line), changed)

    def _removals(self, files: Files, trial: Trial, error: Diagnostic) -> Iterator[Mend]:
        """Leaves out a block that cannot work here, unless the reported failure may be that block's."""
        site = trial.site_of(error)
        if not (site and site.address) or trial.reading.outcome == "crash":  # which is worth knowing of
            return
        if not is_made_up(site.path):
            failing = self._symptom.resource_type
            others = len(re.findall(r"^(?:resource|data|output) ", "\n".join(trial.texts.values()), re.M)) - 1
            is_subject = f"{failing}." in site.address if failing else False
            may_be_the_bug = is_subject or not (self._symptom.is_stated or is_ours(trial, error))
            if may_be_the_bug or not others or is_unsupported(error):
                return
        headline = of_diagnostic(error).headline
        lacking = "" if is_made_up(site.path) else f"What {site.address} needs: a trial run gave {headline}"
        yield Mend(_without(files, site), f"{site.address} is left out, since it fails here.", lacking)

    def _is_new(self, where: str, name: str, value: str) -> bool:
        is_new = value not in self._tried[where, name]
        self._tried[where, name].add(value)
        return is_new


def _completions(files: Files, site: Site, said: str) -> Iterator[Mend]:
    """Adds the argument or the nested block that the provider's schema requires."""
    if block := _LACKS_BLOCK.search(said):
        name, addition = block[1], f"  {block[1]} {{\n  }}"
    elif argument := _LACKS_ARGUMENT.search(said):
        name = next(filter(None, argument.groups()))
        addition = marked(name, guess(name))
    else:
        return
    opening = _OPENS_BLOCK.fullmatch(files[site.path].decode().split("\n")[site.line - 1])
    if opening and f"  {name} = " not in "".join(line for line in site.block.split("\n")[:2] if MARK in line):
        line = "\n".join(filter(str.strip, [opening[1], addition, opening[2], opening[3]]))
        assumed = f"{site.address or site.path} needs `{name}`, which is made up."
        yield Mend(_with_line(files, site.path, site.line, line), assumed)


def _with_chart(files: Files, site: Site) -> Mend:
    head, _, body = _CHART_SETTING.sub("", site.block).partition("\n")
    block = "\n".join([head, f'  chart = "${{path.root}}/{CHART}"', body])
    edited = files[site.path].decode().replace(site.block, block)
    return Mend(
        {**files, **CHART_FILES, site.path: edited.encode()},
        f"An empty chart takes the place of that of {site.address}.",
        f"The chart of {site.address}: put it in the repro, and name its folder as `chart`.",
    )


def _with_bucket(files: Files, site: Site, bucket: re.Match[str]) -> Mend:
    name = site.address.replace(".", "_")
    block = site.block.replace(bucket[0], f"  bucket = aws_s3_bucket.{name}.id")
    edited = {**files, site.path: files[site.path].decode().replace(site.block, block).encode()}
    added = f'resource "aws_s3_bucket" "{name}" {{\n  bucket = {bucket[1]}\n}}'
    return Mend(_with_made_up(edited, site, [added]), f"The bucket of {site.address} is made first.")


def _with_made_up(files: Files, beside: Site, blocks: list[str]) -> Files:
    # The overlay has only the files that differ, so it shares this one.
    path = posixpath.join(posixpath.dirname(beside.path.removeprefix(f"{OVERLAY}/")), placeholders.FILE)
    return {**files, path: placeholders.with_blocks(files.get(path, b"").decode(), blocks).encode()}


def _with_line(files: Files, path: str, number: int, line: str | None) -> Files:
    lines = files[path].decode().split("\n")
    lines[number - 1 : number] = [] if line is None else [line]
    return {**files, path: "\n".join(lines).encode()}


def _without(files: Files, site: Site) -> Files:
    """The draft without a block, and with a placeholder for each value that was read from it."""
    folder, edited = posixpath.dirname(site.path), dict(files)
    values: dict[str, object] = {}
    for path, data in files.items():
        if path.endswith(".tf") and posixpath.dirname(path) == folder:
            text = data.decode().replace(site.block, "")
            uses = [each for each in references_in(text) if each.root == site.address]
            values |= {each.local_name: value_for(each, text) for each in uses if not each.listed_in}
            changes = [(each, "" if each.listed_in else f"local.{each.local_name}") for each in uses]
            edited[path] = rewritten(text, changes).encode()
    blocks = [f"locals {{\n{marked(name, value)}\n}}" for name, value in values.items()]
    return _with_made_up(edited, site, blocks) if blocks else edited
