"""Inputs on which a careless answer is a wrong one, each through the command with its default settings."""

import shutil
import sqlite3
import time
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

from workers.toolchains.cache import Toolchains

INPUTS = Path(__file__).parents[1] / "inputs"
EXPIRING = """
locals { expiry = "%s" }
output "a" {
  value = 1
  precondition {
    condition     = timecmp(plantimestamp(), local.expiry) < 0
    error_message = "It has expired."
  }
}
"""


def edges(axis):
    return axis["last_good"], axis["first_bad"], axis["last_bad"], axis["fixed_in"]


def count(tfbisect, table):
    with closing(sqlite3.connect(tfbisect.folder / "home/tfbisect.db")) as connection:
        return connection.execute(f"SELECT count(*) FROM {table}").fetchone()[0]


def test_the_symptoms_text_in_an_earlier_step_that_passed(tfbisect):
    output, progress = tfbisect("bisect", INPUTS / "symptom-in-earlier-step")
    assert output.endswith(
        "Regression in Terraform: broke in 1.10.0, not fixed as of 1.15.5. "
        "The diff is perpetual: one more apply does not clear it. Pin to 1.9.8.\n"
    )
    assert "Provisional: Terraform broke in 1.10.0" in progress


def test_the_fault_is_in_another_provider_than_the_first_reported(tfbisect):
    result = tfbisect.json("bisect", INPUTS / "wrong-target")
    assert result["summary"].startswith("Regression in hashicorp/helm: broke in 3.0.0")
    assert result["pin"] == {"axis": "provider", "component": "hashicorp/helm", "version": "2.17.0"}


def test_a_fix_that_lasted_only_a_few_releases(tfbisect):
    result = tfbisect.json("bisect", INPUTS / "short-fix")
    assert edges(result["axes"]["terraform"]) == ("1.7.5", "1.8.5", "1.10.3", "1.11.2")
    assert result["summary"].endswith("by 1.11.2, broken again by 1.15.5. Upgrade to 1.11.2.")


def test_older_releases_that_want_another_syntax(tfbisect):
    result = tfbisect.json("bisect", INPUTS / "older-syntax", "--axis", "provider")
    assert result["summary"].startswith("hashicorp/helm is bad as far back as 3.0.0, the oldest that accepts")

    main = Path(shutil.copytree(INPUTS / "older-syntax", tfbisect.folder / "repro")) / "main.tf"
    main.write_text(main.read_text().replace("kubernetes = {", "kubernetes {"))
    assert tfbisect.json("run", "repro", "--provider", "2.17.0")["verdict"] == "good"


def test_releases_that_fail_differently_are_not_called_untested(tfbisect):
    result = tfbisect.json("bisect", INPUTS / "measured-called-untested")
    axis = result["axes"]["terraform"]
    assert result["summary"].startswith("Terraform is bad as far back as 1.5.7")
    assert axis["others_at_edges"] == ["1.10.0", "1.10.2", "1.10.3", "1.11.2"]
    assert axis["releases"] and not {release["version"] for release in axis["releases"]} & set(
        axis["untested"]
    )


def test_a_crash_that_became_an_error(tfbisect):
    output, _ = tfbisect("bisect", INPUTS / "crash-became-error")
    assert "no longer crashes from 3.6.1" in output.splitlines()[-1]
    assert "Never worked" not in output and "Flaky" not in output


async def test_a_build_that_crashes_where_the_release_does_not(tfbisect, machine_settings):
    toolchains = Toolchains(machine_settings)
    (old,) = (each for each in await toolchains.releases("hashicorp/random") if each.version == "3.4.3")
    build = next((await toolchains.ensure(old)).glob("terraform-provider-*"))
    await toolchains.close()
    arguments = ("verify", INPUTS / "crash-became-error", "--provider-binary", build, "--check")
    assert tfbisect.json(*arguments, status=1)["summary"] == "1 broken"


def test_a_variable_with_no_value(tfbisect):
    error = tfbisect.json("bisect", INPUTS / "missing-var", status=2)["error"]
    assert error["message"].startswith('the variable "env" has no value. It is set in prod.tfvars')
    assert (count(tfbisect, "runs"), count(tfbisect, "histories")) == (1, 0)
    with closing(sqlite3.connect(tfbisect.folder / "home/tfbisect.db")) as connection:
        ran = "SELECT toolset ->> '$.terraform.version' FROM cells JOIN runs ON cell_id = cells.id"
        assert connection.execute(ran).fetchall() == [("1.9.8",)]


def test_releases_that_fail_only_at_init(tfbisect):
    arguments = ("matrix", INPUTS / "fails-at-init", "--terraform", "1.9.8,1.10.3,1.15.5")
    for result in (tfbisect.json(*arguments), tfbisect.json(*arguments, "--check", status=1)):
        assert [(cell["outcome"], cell["step"]) for cell in result["cells"]] == [
            ("error", 0),
            ("error", 0),
            ("pass", None),
        ]


def test_a_precondition_that_expires(tfbisect):
    arguments = ("matrix", "repro", "--terraform", "1.9.8")
    for seconds in (3, 15, 60):  # longer only on a machine that is too busy to run in time
        expiry = time.time() + seconds
        moment = f"{datetime.fromtimestamp(expiry, UTC):%Y-%m-%dT%H:%M:%SZ}"
        tfbisect.repro({"main.tf": EXPIRING % moment, "repro.yaml": "reported: {terraform: 1.9.8}"})
        if tfbisect.json(*arguments)["cells"][0]["verdict"] == "good":
            break
    else:
        raise AssertionError("it never ran good")
    time.sleep(max(expiry - time.time(), 0))
    assert tfbisect.json(*arguments, "--check", status=1)["cells"][0]["verdict"] == "bad"
    assert tfbisect.json(*arguments)["cells"][0]["verdict"] == "bad"


def test_a_release_that_required_version_keeps_out(tfbisect):
    output, _ = tfbisect("matrix", INPUTS / "excluded-version", "--terraform", "1.15.5", "--check")
    assert 'required_version "~> 1.5.0" at main.tf:2 must be raised' in output
    assert output.endswith("1 cell: 1 good.\n")


def test_the_headline_of_a_failed_test(tfbisect):
    assert tfbisect.json("run", INPUTS / "test-headline")["headline"] == "Test assertion failed: n is not two"


def test_terraform_0_11_is_paired_with_providers_that_it_can_talk_to(tfbisect):
    main = 'resource "null_resource" "a" {}\nresource "random_pet" "b" {}\n'
    cell = tfbisect.json(
        "run", tfbisect.repro({"main.tf": main, "repro.yaml": "reported: {terraform: 0.11.14}"})
    )
    assert cell["verdict"] == "good"
    assert [version[:2] for version in cell["providers"].values()] == ["2.", "2."]


def test_a_diff_that_one_apply_clears_gets_no_pin(tfbisect):
    spec = "steps: [{run: apply, providers: {kubernetes: 2.11.0}}, converged]"
    folder = tfbisect.repro({"main.tf": (INPUTS / "one-time-diff/main.tf").read_text(), "repro.yaml": spec})
    result = tfbisect.json("bisect", folder, "--bad", "kubernetes=2.14.0", "--axis", "provider", "--quick")
    assert edges(result["axes"]["provider"])[:2] == ("2.13.1", "2.14.0")
    assert result["reported"]["headline"].endswith(
        "update kubernetes_secret.db: wait_for_service_account_token goes from null to true"
    )
    assert (result["diff"], result["pin"]) == ({"lasting": False, "harm": None}, None)
    assert result["summary"].endswith("One apply clears the diff, so there is no need to pin.")
