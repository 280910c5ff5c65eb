"""Reports that lack something, mended by what real runs say."""

import json

import pytest
import yaml

from tests.end_to_end.test_import_and_reduce import INPUTS
from tests.service.conftest import call, ended

SHUFFLE = """resource "random_shuffle" "order" {
  input        = ["a", "b"]
  result_count = 0
  %s
}
"""
FAILURE = """### Actual Behavior
```
Error: Provider produced inconsistent result after apply

When applying changes to random_shuffle.mine, provider "random" produced an unexpected new value:
.result_count: was cty.NumberIntVal(0), but now cty.NumberIntVal(5).
```
"""
VERSIONS = "Terraform v1.5.7, with random 3.5.1. It worked in 3.1.0.\n"
FEW_RELEASES = "terraform: 1.5.7 opentofu: 1.11.5 hashicorp/random: 3.1.0 3.5.1 3.6.1"


def report(code, failure=FAILURE):
    return f"{VERSIONS}```hcl\n{code}```\n{failure}"


def imported(tfbisect, text):
    (tfbisect.folder / "report.md").write_text(text)
    return tfbisect.json("import", "report.md", "-o", "imported")


@pytest.mark.parametrize(
    ("name", "reproduces", "outcome"),
    [
        ("own-error-reproduces", False, "no error"),
        ("same-summary-other-error", False, "no error"),
        ("replace-triggered-by", True, "cannot use element function"),
        ("good-version-first", True, "would replace random_pet.host"),
        ("namespace-from-variable", True, "would update kubernetes_horizontal_pod_autoscaler_v2.mail"),
        ("version-in-comment", None, "inconsistent result"),
    ],
)
def test_what_is_claimed(tfbisect, name, reproduces, outcome):
    result = imported(tfbisect, (INPUTS / f"reports/{name}.md").read_text())
    assert result["reproduces"] is reproduces and outcome in result["outcome"]
    assert ("cannot be told" in result["summary"]) == (reproduces is None)
    assert "site/placeholder.txt" not in result["files"]


def test_each_error_leads_to_one_mend(tfbisect):
    code = SHUFFLE % "keepers = var.extra\n  seed = random_integer.seed.result"
    code += 'output "motd" {\n  value = file("motd.txt")\n}\n'
    code += 'data "external" "account" {\n  program = ["our-own-tool"]\n}\n'
    result = imported(tfbisect, report(code))
    assert (result["reproduces"], result["missing"]) == (True, [])
    files = result["files"]
    assert 'default = {"a": "a"} # placeholder' in files["placeholders.tf"]
    assert "min = 1 # placeholder" in files["placeholders.tf"]
    assert "motd.txt" in files and "our-own-tool" not in files["main.tf"]
    assert tfbisect.json("run", "imported")["verdict"] == "bad"


def test_steps_grow_until_the_failure_shows_and_no_further(tfbisect):
    code = 'resource "terraform_data" "a" {\n  provisioner "local-exec" {\n    when = destroy\n'
    code += '    command = "echo the pet will not let go of it; false"\n  }\n}\n'
    result = imported(tfbisect, report(code, "Error: the pet will not let go of it"))
    assert result["reproduces"]
    assert yaml.safe_load(result["files"]["repro.yaml"])["steps"][-1] == "destroy"


def test_a_failure_that_needs_an_update_gets_one(tfbisect):
    code = 'resource "terraform_data" "a" {\n  input = "one"\n  lifecycle {\n    postcondition {\n'
    code += '      condition = self.output == "one"\n      error_message = "The pet forgot its own name."\n'
    result = imported(tfbisect, report(code + "    }\n  }\n}\n", "Error: The pet forgot its own name."))
    assert result["reproduces"] and 'input = "other"' in result["files"]["changed/main.tf"]


@pytest.mark.parametrize(("actual", "reproduces"), [('["b", "c"]', True), ('["z"]', False)])
def test_an_expected_and_an_actual_value_become_a_check(tfbisect, actual, reproduces):
    values = f'### Expected Behavior\n`rest = ["a"]`\n### Actual Behavior\n```\nrest = tolist({actual})\n```'
    result = imported(
        tfbisect, report('output "rest" {\n  value = slice(["a", "b", "c"], 1, 3)\n}\n', values)
    )
    assert result["reproduces"] is reproduces
    assert ("has a third value" in result["outcome"]) != reproduces


def test_triage_imports_bisects_and_reduces(tfbisect):
    issue = {
        "title": "No @everyone shuffle",
        "body": report(SHUFFLE % "" + 'resource "random_pet" "unused" {}\n'),
    }
    (tfbisect.folder / "issue.json").write_text(json.dumps(issue))
    result = tfbisect.json("triage", "issue.json", "-o", "small", releases=FEW_RELEASES)
    axis = result["bisect"]["axes"]["provider"]
    assert (result["reproduces"], axis["last_good"], axis["fixed_in"]) == (True, "3.1.0", "3.6.1")
    assert "random_pet" not in (tfbisect.folder / "small/main.tf").read_text()
    assert result["same_failure"] == [] and result["lines"]["after"] < result["lines"]["before"]

    (tfbisect.folder / "again.md").write_text(report(SHUFFLE % 'seed = "1"'))
    reply = tfbisect("triage", "again.md", releases=FEW_RELEASES)[0]
    assert reply.startswith("### ") and "Upgrade to 3.6.1" in reply and 'resource "random_shuffle"' in reply
    assert "The same failure is known from 1 stored repro" in reply


def test_a_triage_ends_where_no_run_shows_the_failure(server):
    text = report(SHUFFLE.replace("= 0", "= 1") % "")
    job = ended(
        server + call(f"{server}/api/v1/jobs", {"kind": "triage", "report": text})["url"], seconds=120
    )
    assert (job["result"]["reproduces"], job["result"]["bisect"]) == (False, None)
    assert job["result"]["missing"] == ["Whatever else the failure needs: a trial run gave no error"]
