"""`tfbisect upgrade` with real releases."""

import sqlite3
import subprocess
import zlib
from contextlib import closing
from pathlib import Path

from tests.end_to_end.test_repositories import write

INPUTS = Path(__file__).parents[1] / "inputs"
NOISY = """
variable "password" {
  default   = "hunter2-Secret"
  sensitive = true
}
resource "random_pet" "name" {}
resource "random_password" "key" { length = 12 }
resource "random_id" "each_time" {
  byte_length = 4
  keepers     = { at = timestamp() }
}
resource "terraform_data" "mixed" {
  input = [uuid(), plantimestamp(), random_pet.name.id, random_id.each_time.hex, upper(var.password)]
}
output "at" { value = plantimestamp() }
"""
# hashicorp/random 3.4.1 takes a null keeper that an older release left out of the state for a change.
KEEPS_NULL = """
resource "null_resource" "a" {}
resource "random_string" "b" {
  length  = 8
  keepers = { a = null }
}
"""
NEEDS_A_PROGRAM = """
data "external" "cloud" { program = ["a-cloud-command"] }
locals { found = data.external.cloud.result }
resource "terraform_data" "dependent" { input = local.found }
module "free" { source = "./free" }
"""
WAITS_FOR_A_WHILE = """
resource "terraform_data" "a" {
  provisioner "local-exec" { command = "sleep ${local.seconds}" }
}
output "waited" { value = terraform_data.a.id == "" ? -1 : local.seconds }
"""


def lock_file(**versions):
    return "".join(
        f'provider "registry.terraform.io/hashicorp/{name}" {{\n  version = "{version}"\n}}\n'
        for name, version in versions.items()
    )


def git(folder, *arguments):
    identity = ("-c", "user.name=tfbisect", "-c", "user.email=tfbisect@example.com")
    return subprocess.run(
        ["git", "-C", folder, *identity, *arguments], check=True, capture_output=True
    ).stdout


def commit(folder, files):
    """Makes a repository of these files."""
    write(folder, files)
    for arguments in (("init",), ("add", "--all"), ("commit", "-m", "The old releases")):
        git(folder, *arguments)


def test_a_value_that_changes_with_no_error(tfbisect):
    moves = ("--from", "terraform=1.9.8", "--to", "terraform=1.14.5")
    result = tfbisect.json("upgrade", INPUTS / "silent-change", *moves, "--check", status=1)
    assert [
        (each["address"], each["before"], each["after"], each["last_good"], each["first_bad"])
        for each in result["findings"]
    ] == [
        (address, "eu-west-1a", "eu-west-1c", "1.11.2", "1.13.5")
        for address in ("terraform_data.db", "output.db_zone")
    ]
    assert (result["verdict"], result["safe_up_to"]) == ("changes", {"terraform": "1.11.2"})


def test_a_diff_that_one_apply_clears_through_a_service(tfbisect, server):
    moves = ("--from", "kubernetes=2.11.0", "--to", "kubernetes=2.16.1")
    output, _ = tfbisect("upgrade", INPUTS / "one-time-diff", *moves, "--server", server)
    assert output.endswith(
        "wait_for_service_account_token of kubernetes_secret.db goes from null to true "
        "(from hashicorp/kubernetes 2.14.0). One apply clears it.\n"
    )


def test_ids_times_and_secrets_are_no_findings_and_no_secret_is_stored(tfbisect):
    folder = tfbisect.repro({"main.tf": NOISY})
    result = tfbisect.json(
        "upgrade", folder, "--from", "terraform=1.9.8", "--from", "random=3.5.1", "--check"
    )
    assert (result["verdict"], result["depth"], result["findings"]) == ("safe", "apply", [])
    with closing(sqlite3.connect(tfbisect.folder / "home/tfbisect.db")) as connection:
        stored = [
            zlib.decompress(row[0]) for row in connection.execute("SELECT document FROM operation_results")
        ]
    assert len(stored) >= 3 and not any(b"hunter2" in document.lower() for document in stored)


def test_a_pull_request_that_raises_two_providers_of_which_one_forces_a_replacement(tfbisect):
    files = {"main.tf": KEEPS_NULL, ".terraform-version": "1.9.8\n"}
    folder = tfbisect.folder / "repository"
    commit(folder, files | {".terraform.lock.hcl": lock_file(null="3.2.3", random="3.1.0")})
    (folder / ".terraform.lock.hcl").write_text(lock_file(null="3.2.4", random="3.4.1"))
    status = git(folder, "status", "--porcelain", "--ignored")
    markdown, _ = tfbisect("upgrade", folder, "--from", "HEAD", "--check", "--markdown", status=1)
    assert (
        markdown.replace("\\", "")
        .replace("\u2060", "")
        .startswith(
            "**The upgrade breaks something: random_string.b is replaced, because of keepers "
            "(hashicorp/random after 3.1.0, by 3.4.1). Safe up to hashicorp/null 3.2.4.**"
        )
    )
    assert "edit" not in markdown
    assert git(folder, "status", "--porcelain", "--ignored") == status


def test_what_an_edit_does_by_itself_is_no_finding(tfbisect):
    silent = (INPUTS / "silent-change/main.tf").read_text()
    secret = 'variable "password" {\n default = "Old-hunter2"\n sensitive = true\n}\n'
    gone = secret + 'resource "terraform_data" "gone" { input = var.password }\n'
    folder = tfbisect.folder / "repository"
    commit(folder, {"main.tf": silent, "gone.tf": gone, ".terraform-version": "1.11.2"})
    (folder / "gone.tf").unlink()
    write(folder, {"added.tf": 'resource "terraform_data" "added" {}', ".terraform-version": "1.13.5"})
    result = tfbisect.json("upgrade", folder, "--from", "HEAD")
    assert [(each["address"], each["may_be_edit"]) for each in result["findings"]] == [
        ("terraform_data.db", False),
        ("output.db_zone", False),
    ]
    assert any(note.startswith("Of the old files: The value of password") for note in result["notes"])


def test_an_edit_that_the_old_releases_reject_through_a_service(tfbisect, shared_server):
    text = 'resource "terraform_data" "same" { input = %s }\nresource "terraform_data" "%s" {}\n'
    folder = tfbisect.folder / "repository"
    commit(folder, {"main.tf": text % ('"a"', "before"), ".terraform-version": "1.9.8"})
    # This function is new in Terraform 1.10.
    write(folder, {"main.tf": text % ('ephemeralasnull("a")', "after"), ".terraform-version": "1.10.0"})
    result = tfbisect.json("upgrade", folder, "--from", "HEAD", "--server", shared_server)
    assert [(each["kind"], each["address"], each["may_be_edit"]) for each in result["findings"]] == [
        ("delete", "terraform_data.before", True),
        ("create", "terraform_data.after", True),
    ]
    assert "or from your edit" in result["summary"]


def test_what_does_not_need_a_provider_that_cannot_work_is_still_applied(tfbisect):
    free = (INPUTS / "silent-change/main.tf").read_text()
    folder = tfbisect.repro({"main.tf": NEEDS_A_PROGRAM, "free/main.tf": free})
    result = tfbisect.json("upgrade", folder, "--from", "terraform=1.11.2", "--to", "terraform=1.13.5")
    assert (result["depth"], result["not_planned"]) == (
        "validate",
        ["data.external.cloud", "terraform_data.dependent"],
    )
    assert [(each["kind"], each["address"]) for each in result["findings"]] == [
        ("update", "module.free.terraform_data.db")
    ]


def test_bisect_finds_a_slower_apply_and_an_output_that_only_an_apply_shows(tfbisect, tmp_path):
    root = tmp_path / "root"
    (root / "older").mkdir(parents=True)
    (root / "repro.yaml").write_text('overlays: [{overlay: older, terraform: "< 1.10.2"}]')
    (root / "main.tf").write_text(WAITS_FOR_A_WHILE)
    (root / "wait.tf").write_text("locals { seconds = 3 }")
    (root / "older/wait.tf").write_text("locals { seconds = 0 }")
    sides = ("--bad", "terraform=1.10.2", "--good", "terraform=1.9.8")
    result = tfbisect.json("bisect", root, *sides, "--steps", "apply")
    found = {each["address"] or each["kind"]: each for each in result["findings"]}
    assert (result["conclusion"], sorted(found)) == ("changed", ["output.waited", "slower"])
    assert (found["output.waited"]["before"], found["output.waited"]["after"]) == (0, 3)
    assert {(each["last_good"], each["first_bad"]) for each in found.values()} == {("1.10.0", "1.10.2")}
