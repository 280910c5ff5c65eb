"""What `upgrade --from REF` reads from a repository."""

import pytest
from click.testing import CliRunner

from bisect_service.cli.git_refs import upgrade_since
from bisect_service.cli.upgrade_command import upgrade
from bisect_service.domain.errors import InputError
from bisect_service.repro.files.accept import accept_files
from bisect_service.repro.load import load_repro
from bisect_service.repro.options import ReproOptions
from tests.end_to_end.test_repositories import write
from tests.end_to_end.test_upgrade import commit, lock_file

MODULE = """
terraform {
  required_providers {
    null = { version = "%s" }
  }
}
resource "null_resource" "a" {}
"""
FILES = {
    ".terraform-version": "1.9.8\n",
    "modules/a/main.tf": MODULE % "~> 3.1.0",
    "envs/my prod/main.tf": 'module "a" { source = "../../modules/a" }\nresource "random_pet" "b" {}\n',
    "envs/my prod/.terraform.lock.hcl": lock_file(random="3.5.1"),
}


def since(ref, folder, **options):
    return upgrade_since(ref, folder, ReproOptions(**options))


@pytest.fixture
def root(tmp_path):
    commit(tmp_path, FILES)
    return tmp_path / "envs/my prod"


def edited(top, files, folder="envs/my prod", **options):
    """The repro of a pull request that raises Terraform and writes these files."""
    write(top, {".terraform-version": "1.11.2\n"} | files)
    return since("HEAD", top / folder, **options).repro


def test_versions_come_from_above_the_root_and_from_its_modules_on_both_sides(root, tmp_path):
    (tmp_path / "modules/a/main.tf").write_text(MODULE % "~> 3.2.0")
    stated = since("HEAD", root)
    same = {"terraform": "1.9.8", "hashicorp/random": "3.5.1"}
    assert stated.old == same | {"hashicorp/null": "~> 3.1.0"}
    assert stated.new == same | {"hashicorp/null": "~> 3.2.0"}
    assert load_repro(stated.repro.files).old_experiment is None


def test_an_edit_brings_the_old_files_and_the_providers_that_only_they_use(root, tmp_path):
    repro = load_repro(edited(tmp_path, {"modules/a/main.tf": "", "modules/a/more.tf": "locals {}"}).files)
    old = repro.old_experiment.files
    assert b"null_resource" in old["modules/a/main.tf"] and "modules/a/more.tf" not in old
    assert repro.experiment.files["modules/a/main.tf"] == b""
    assert not any("tfbisect-old" in path for path in repro.experiment.files)
    assert list(repro.providers) == ["hashicorp/random", "hashicorp/null"]


@pytest.mark.parametrize("is_old_higher", [True, False])
def test_both_sides_have_one_root_though_only_one_reaches_outside_it(tmp_path, is_old_higher):
    texts = ['module "a" { source = "../modules/a" }', "locals {}"]
    old, new = texts if is_old_higher else texts[::-1]
    commit(tmp_path, FILES | {"live/main.tf": old})
    repro = load_repro(edited(tmp_path, {"live/main.tf": new}, "live").files)
    assert repro.experiment.root == repro.old_experiment.root == "live"


def test_a_secret_that_either_side_knows_of_is_stored_by_neither(tmp_path):
    secret, plain = 'variable "%s" {\n default = "%s"\n sensitive = true\n}\n', 'locals { a = "%s" }\n'
    old = secret % ("kept", "Kept-pw-111") + secret % ("a", "Old-pw-222") + plain % "New-pw-333"
    new = secret % ("b", "New-pw-333") + secret % ("kept", "Kept-pw-111") + plain % "Old-pw-222"
    commit(tmp_path, FILES | {"live/main.tf": old})
    files = edited(tmp_path, {"live/main.tf": new}, "live").files
    assert not any(b"-pw-" in data for data in files.values())
    assert accept_files(files)[0] == files
    sent = {"main.tf": new.encode(), "tfbisect-old/main.tf": old.encode()}
    before, after = (accept_files(sent)[0][path].split(b'"') for path in reversed(sent))
    assert before[3] == after[7] != b"Kept-pw-111"


def test_the_old_side_has_its_own_variables_files_and_what_git_ignores(tmp_path, monkeypatch):
    declared = 'variable "size" {}\nvariable "host" {}\n'
    commit(tmp_path, FILES | {"live/main.tf": declared, "live/a.tfvars": "size = 1"})
    files = {
        "live/main.tf": declared + 'variable "added" {}\n',
        "live/a.tfvars": "size = 2",
        "live/terraform.tfvars": 'host = "private"',
        ".gitignore": "terraform.tfvars",
    }
    monkeypatch.chdir(tmp_path)
    repro = edited(tmp_path, files, "live", var_files=["live/a.tfvars"], variables=["added=1"])
    assert (repro.files["tfbisect-old/a.tfvars"], repro.files["a.tfvars"]) == (b"size = 1", b"size = 2")
    assert repro.real["tfbisect-old/terraform.tfvars"] == b'host = "private"'
    assert not any(b'"private"' in data for data in repro.files.values())


def test_a_folder_that_is_added_has_nothing_to_upgrade(root, tmp_path):
    added = tmp_path / "envs/added"
    added.mkdir()
    (added / "main.tf").write_text(MODULE % "~> 3.2.0")
    ran = CliRunner().invoke(upgrade, [str(added), "--from", "HEAD", "--check"], standalone_mode=False)
    assert ran.return_value == 0
    assert ran.output.endswith("Nothing to upgrade: this root module is not in HEAD.\n")
    with pytest.raises(InputError, match="does not exist"):
        since("HEAD", tmp_path / "envs/misspelt")


@pytest.mark.parametrize("ref", ["1.9.8", "--all"])
def test_what_is_no_ref_is_refused(root, ref):
    with pytest.raises(InputError, match="is neither NAME=VERSION nor a git ref"):
        since(ref, root)
