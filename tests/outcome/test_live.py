"""The reader against what the runner really records."""

from dataclasses import replace

import pytest
import pytest_asyncio

from bisect_service.domain.components import TERRAFORM
from bisect_service.resources import example_folder
from tests.outcome.captured import read
from tests.workers.lab import open_lab

pytestmark = pytest.mark.asyncio(loop_scope="module")

DATA = {
    "main.tf": 'variable "v" { default = "a" }\nresource "terraform_data" "a" { triggers_replace = var.v }'
}


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def lab(machine_settings):
    async with open_lab(replace(machine_settings, slots=1)) as lab:
        yield lab


async def test_drift(lab):
    steps = ["apply", {"run": "plan", "vars": {"v": "b"}, "forbid": ["replace"]}]
    reading = read(*await lab.run(DATA, steps=steps))
    assert (reading.outcome, reading.step) == ("drift", 2)
    assert reading.headline == (
        "Drift: the plan would replace terraform_data.a, "
        'because of triggers_replace, which goes from "a" to "b"'
    )


async def test_an_api_version_that_is_not_served(lab):
    files = {**DATA, "old.yaml": "{apiVersion: batch/v1beta1, kind: CronJob, metadata: {name: a}}"}
    reading = read(*await lab.run(files, cluster=["old.yaml"]))
    assert (reading.outcome, reading.step, reading.unsupported) == ("error", 0, True)


@pytest.mark.parametrize("terraform", ["0.11.14", "0.12.31"])
async def test_state_from_a_newer_release(lab, terraform):
    files = {"main.tf": 'output "a" { value = "b" }'}
    steps = [{"run": "apply", "terraform": "1.10.2"}, "plan"]
    reading = read(*await lab.run(files, steps=steps, versions={TERRAFORM: terraform}))
    assert (reading.outcome, reading.step, reading.unsupported) == ("error", 2, True), reading.headline


async def test_opentofu_shows_a_providers_panic(lab):
    files = {path.name: path.read_text() for path in example_folder("list-of-dynamic").iterdir()}
    reading = read(*await lab.run(files, versions={TERRAFORM: "tofu-1.11.5"}))
    assert reading.outcome == "crash" and reading.headline.endswith("(in morph.DeepUnknown)")
