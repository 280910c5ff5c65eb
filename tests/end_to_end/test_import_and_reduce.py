from pathlib import Path

import pytest

from tests.importer.test_reading import REPORTS
from tests.service.conftest import call, ended

INPUTS = Path(__file__).parents[1] / "inputs"


def imported(tfbisect, name, *arguments):
    (tfbisect.folder / "report.txt").write_text(REPORTS[name])
    return tfbisect.json("import", "report.txt", "-o", "imported", *arguments)


def test_import_infers_the_crd_and_reduce_keeps_the_bug(tfbisect):
    result = imported(tfbisect, "panic-at-plan")
    assert (result["reproduces"], result["missing"]) == (True, [])
    assert any("spec.routes[*].matchers[*].value is schemaless" in each for each in result["assumed"])
    assert (tfbisect.folder / "imported/crd.yaml").read_text().startswith("# Inferred")

    reduced = tfbisect.json("reduce", "imported", "-o", "reduced")
    assert reduced["good_neighbour"] == {"component": "hashicorp/kubernetes", "version": "2.29.0"}
    assert reduced["lines"]["after"] <= 26 and reduced["screened"] > reduced["runs"]
    assert "owner" not in reduced["files"]["main.tf"] + reduced["files"]["crd.yaml"]
    cells = tfbisect.json("matrix", "reduced", "--provider", "2.29.0,2.30.0")["cells"]
    assert [cell["verdict"] for cell in cells] == ["good", "bad"]
    assert (
        "is not empty" in tfbisect.json("reduce", "imported", "-o", "reduced", status=2)["error"]["message"]
    )


def test_a_crash_at_read_time_is_found_by_searching_schemas(tfbisect, server):
    result = imported(tfbisect, "panic-at-read", "--server", server)
    assert result["reproduces"] and any("spec.outputs is a map" in each for each in result["assumed"])


def test_a_report_is_bisected_over_http(server):
    accepted = call(
        f"{server}/api/v1/jobs", {"kind": "bisect", "axis": "provider", "report": REPORTS["one-line"]}
    )
    job = ended(server + accepted["url"], seconds=300)
    assert job["result"]["axes"]["provider"]["first_bad"] == "2.37.0"
    assert any("google" in note for note in job["result"]["notes"])
    with pytest.raises(OSError, match="400"):
        call(f"{server}/api/v1/jobs", {"kind": "bisect", "report": "It crashes."})


def test_reduce_without_the_model_drops_steps_and_keeps_the_signature(tfbisect):
    files = {
        "main.tf": 'variable "unused" {\n  default = 1\n}\nresource "terraform_data" "a" {}\n'
        'output "o" {\n    value=tonumber("x")\n}\n',
        "more.tf": "locals {\n  a = 1\n}\n",
        "repro.yaml": "reported: {terraform: 1.10.3}\nsteps: [{run: validate, expect: any}, plan]\n",
    }
    reduced = tfbisect.json("reduce", tfbisect.repro(files), "-o", "reduced")
    assert reduced["files"] == {
        "main.tf": 'output "o" {\n  value = tonumber("x")\n}\n',
        "repro.yaml": "reported:\n  terraform: 1.10.3\n",
    }


def test_a_release_too_old_for_the_repro_reproduces_nothing(tfbisect):
    result = tfbisect.json("import", INPUTS / "reports/neighbour-too-old.md", "-o", "imported")
    assert result["reproduces"] is False
    assert "terraform 1.1.9 is not available, so 1.3.9 stands in." in result["assumed"]
    cell = tfbisect.json("run", "imported")
    assert (cell["terraform"], cell["verdict"]) == ("1.3.9", "good")


def test_a_report_on_the_aws_form_is_reproduced_on_the_emulator(tfbisect):
    result = imported(tfbisect, "aws-form")
    assert (result["reproduces"], result["missing"]) == (True, [])
    assert tfbisect.json("run", "imported", "--provider", "4.35.0")["verdict"] == "good"


def test_reduce_drops_the_aws_resources_that_the_bug_does_not_need(tfbisect):
    needed = """data "aws_default_tags" "here" {}
output "count" {
  value = length(data.aws_default_tags.here.tags)
}
"""
    files = {
        "main.tf": needed + 'resource "aws_sqs_queue" "orders" {}\n',
        "more.tf": 'provider "aws" {\n  profile = "work"\n}\ndata "aws_caller_identity" "me" {}\n',
        "repro.yaml": "reported: {terraform: 1.13.5, providers: {aws: 4.36.0}}\n",
    }
    releases = "terraform: 1.13.5 hashicorp/aws: 4.35.0 4.36.0"
    reduced = tfbisect.json("reduce", tfbisect.repro(files), "-o", "reduced", releases=releases)
    assert reduced["good_neighbour"] == {"component": "hashicorp/aws", "version": "4.35.0"}
    assert (sorted(reduced["files"]), reduced["files"]["main.tf"]) == (["main.tf", "repro.yaml"], needed)
