"""Applies, plans again and destroys common AWS types, and prints what became of each.

Usage: python -m bench.aws_types [--releases 4.36.0,6.46.0] [--keep FOLDER] [ADDRESS ...]
"""

import argparse
import asyncio
import io
import json
import re
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec

from bisect_service.domain.components import AWS_PROVIDER, TERRAFORM
from bisect_service.domain.experiment import Mode, Release, Toolset
from bisect_service.domain.transcript import Entry, Transcript
from bisect_service.repro.load import load_repro
from bisect_service.settings import Settings
from workers.runner import Runner
from workers.toolchains.cache import Toolchains

HERE = Path(__file__).parent
TERRAFORM_VERSION = "1.13.5"
# Data sources have a run of their own, since one that fails would stop the plan of everything.
COMMANDS = {
    "resources": (["apply", "-auto-approve"], ["plan", "-out=plan"], ["destroy", "-auto-approve"]),
    "data": (["plan"],),
}
_TIMEOUT = 360  # the provider waits for minutes on some types, however soon they are ready
_BLOCK = re.compile(r'^(resource|data) "(\w+)" "(\w+)"', re.MULTILINE)


def files_of(part: str, targets: Sequence[str]) -> dict[str, bytes]:
    """A repro of one of the two folders."""
    options = ["-json", "-parallelism=60", *(f"-target={address}" for address in targets)]
    steps = [{"command": [*command, *options], "expect": "any"} for command in COMMANDS[part]]
    if part == "resources":
        steps.append({"command": ["show", "plan"], "expect": "any"})  # the changes in words, for `--keep`
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as function:
        function.writestr("app.py", "def handle(event, context): pass")
    files = {path.name: path.read_bytes() for path in [HERE / "provider.tf", *(HERE / part).glob("*.tf")]}
    return files | {"function.zip": archive.getvalue(), "repro.yaml": json.dumps({"steps": steps}).encode()}


def addresses_in(part: str) -> list[str]:
    text = "\n".join(path.read_text() for path in (HERE / part).glob("*.tf"))
    blocks = [block for block in _BLOCK.findall(text) if (block[0] == "data") == (part == "data")]
    return sorted(".".join(block).removeprefix("resource.") for block in blocks)


def messages_about(address: str, entry: Entry) -> Iterator[dict[str, Any]]:
    """What Terraform's JSON output says of any instance of a block."""
    for line in entry.output.splitlines():
        if re.search(rf'"addr(ess)?":"{re.escape(address)}["\[]', line):
            yield json.loads(line)


def result_of(address: str, entries: Mapping[str, Entry]) -> str:
    """The first thing that went wrong with a block, or "works". `entries` are by their commands' names."""
    for command, entry in entries.items():
        messages = list(messages_about(address, entry))
        kinds = [message["type"] for message in messages]
        for message in messages:
            if message["@level"] == "error":
                return f"{command} fails: {message['diagnostic']['summary']}"
        if kinds.count("apply_start") > kinds.count("apply_complete"):
            return f"{command} does not end"
        if command == "plan" and "planned_change" in kinds:
            return "plan is not empty"
        # The reading of a data source is reported as an apply.
        if "apply_complete" not in kinds and not (command == "plan" and "refresh_complete" in kinds):
            return f"{command} does not reach it"
    return "works"


def column_of(part: str, targets: Sequence[str], transcript: Transcript) -> dict[str, str]:
    by_step = {entry.step: entry for entry in transcript}
    commands = [command[0] for command in COMMANDS[part]]
    entries = {name: by_step.get(step, Entry(step, name, None, "")) for step, name in enumerate(commands, 1)}
    column = {address: result_of(address, entries) for address in targets}
    unserved = sorted({operation for entry in transcript for operation in entry.unserved or ()})
    return column | {f"unserved calls of {part}": ", ".join(unserved) or "none"}


async def measure(versions: Sequence[str], only: Sequence[str], keep: Path | None) -> list[dict[str, str]]:
    """The results on each release, by address."""
    settings = replace(Settings.from_environment(), slots=2)
    toolchains = Toolchains(settings)
    runner = Runner(settings, toolchains)

    async def release(product: str, version: str) -> Release:
        return next(each for each in await toolchains.releases(product) if each.version == version)

    async def column(version: str) -> dict[str, str]:
        toolset = Toolset(
            await release(TERRAFORM, TERRAFORM_VERSION), (await release(AWS_PROVIDER, version),)
        )
        results: dict[str, str] = {}
        for part in COMMANDS:
            if targets := [address for address in addresses_in(part) if address in only or not only]:
                experiment = load_repro(files_of(part, targets if only else ())).experiment
                transcript = await runner.run(replace(experiment, timeout=_TIMEOUT), toolset, Mode.FAST)
                if keep:
                    (keep / f"{part}-{version}.json").write_bytes(msgspec.json.encode(transcript))
                results |= column_of(part, targets, transcript)
        return results

    try:
        return await asyncio.gather(*map(column, versions))
    finally:
        await runner.close()
        await toolchains.close()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("addresses", nargs="*", help="only these blocks, and what they depend on")
    parser.add_argument("--releases", default="4.36.0,6.46.0")
    parser.add_argument("--keep", type=Path, help="a folder for the transcripts")
    arguments = parser.parse_args()
    if unknown := set(arguments.addresses).difference(*map(addresses_in, COMMANDS)):
        parser.error(f"no such block: {', '.join(sorted(unknown))}")
    if arguments.keep:
        arguments.keep.mkdir(parents=True, exist_ok=True)
    versions = arguments.releases.split(",")
    columns = asyncio.run(measure(versions, arguments.addresses, arguments.keep))
    print(f"| | {' | '.join(versions)} |\n|---|{'---|' * len(versions)}")
    for address in columns[0]:
        print(f"| {address} | {' | '.join(column[address] for column in columns)} |")


if __name__ == "__main__":
    main()
