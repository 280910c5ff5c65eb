import dataclasses
import hashlib
import shutil
from pathlib import Path

import pytest

from bisect_service.domain.components import OPENTOFU, TERRAFORM
from bisect_service.domain.errors import Fault, InputError
from bisect_service.domain.experiment import Mode, Toolset
from bisect_service.repro.load import load_repro
from tests.sources.helpers import lend_sandbox
from tests.workers.lab import open_lab, outline

RANDOM = "hashicorp/random"
PROGRAM = Path(shutil.which("true")).read_bytes()


@pytest.fixture
def build(tmp_path):
    (tmp_path / "build").write_bytes(PROGRAM)
    return tmp_path / "build"


async def test_a_build_is_copied_and_keyed_by_its_digest(hosts, toolchains, build):
    first = await toolchains.adopt(build, "acme/widget", "1.0.1+local")
    assert (first.sha256, first.url) == (hashlib.sha256(PROGRAM).hexdigest(), "")
    build.write_bytes(PROGRAM + b"rebuilt")
    second = await toolchains.adopt(build, "acme/widget", "1.0.1+local")
    build.unlink()
    copies = [
        await toolchains.ensure(each) / "terraform-provider-widget_v1.0.1+local" for each in (first, second)
    ]
    assert [copy.read_bytes() for copy in copies] == [PROGRAM, PROGRAM + b"rebuilt"]
    assert copies[0].stat().st_mode & 0o777 == 0o755
    with_tofu = Toolset(dataclasses.replace(first, product=OPENTOFU), (second,))
    assert (toolchains.for_cell(with_tofu), hosts.requests) == (with_tofu, [])


@pytest.mark.parametrize("pruned", [True, False])
async def test_a_pruned_or_damaged_build_is_a_fault_until_it_is_given_again(toolchains, build, pruned):
    release = await toolchains.adopt(build, TERRAFORM, "1.16.0")
    folder = await toolchains.ensure(release)
    if pruned:
        await toolchains.close()
        toolchains.tools.remove(folder.name)
    else:
        (folder / "terraform").write_bytes(PROGRAM[::-1])
    with pytest.raises(Fault, match=r"local build of terraform 1.16.0 is not in this machine's cache"):
        await toolchains.ensure(release)
    assert await toolchains.adopt(build, TERRAFORM, "1.16.0") == release
    assert (await toolchains.ensure(release) / "terraform").read_bytes() == PROGRAM


OTHER_FILES = {
    "empty": (b"", "not a Linux x86-64"),
    "script": (b"#!/bin/sh\n" * 20, "not a Linux x86-64"),
    "macOS": (b"\xcf\xfa\xed\xfe" + PROGRAM[4:], "not a Linux x86-64"),
    "FreeBSD": (PROGRAM[:7] + b"\x09" + PROGRAM[8:], "not a Linux x86-64"),
    "Arm": (PROGRAM[:18] + b"\xb7" + PROGRAM[19:], "not a Linux x86-64"),
    "musl": (PROGRAM.replace(b"/lib64/ld-linux-x86-64.so.2", b"/lib/ld-musl-x86_64.so.1\0\0\0"), "loader"),
    "header only": (PROGRAM[:100], "cut short"),
    "half": (PROGRAM[: len(PROGRAM) // 2], "cut short"),
}


@pytest.mark.parametrize("kind", OTHER_FILES)
async def test_what_could_not_run_is_refused(toolchains, build, kind):
    content, message = OTHER_FILES[kind]
    build.write_bytes(content)
    with pytest.raises(InputError, match=message):
        await toolchains.adopt(build, TERRAFORM, "1.16.0")


async def test_a_wrong_path_or_version_is_refused(toolchains, build):
    for path in (build.parent, build.with_name("absent")):
        with pytest.raises(InputError, match="is not a file"):
            await toolchains.adopt(path, TERRAFORM, "1.16.0")
    for version in ("../1.16.0", "1.16.0-dev"):
        with pytest.raises(InputError, match="is not a version"):
            await toolchains.adopt(build, TERRAFORM, version)


async def test_local_builds_run_a_cell_with_a_real_init(settings, official, real):
    await lend_sandbox(settings, official)
    async with open_lab(dataclasses.replace(official, sandbox="bubblewrap")) as lab:
        terraform = await lab.toolchains.adopt(await real(TERRAFORM, "1.5.7"), TERRAFORM, "1.5.8+local")
        provider = await lab.toolchains.adopt(await real(RANDOM, "3.5.1"), RANDOM, "3.5.2+local")
        experiment = load_repro({"main.tf": b'resource "random_pet" "a" {}'}).experiment
        transcript = await lab.runner.run(experiment, Toolset(terraform, (provider,)), Mode.INIT)
    assert outline(transcript) == [(0, "terraform init", 0), (1, "terraform plan", 0)], transcript
