"""What `upgrade --from REF` reads from a repository."""

import pytest
from click.testing import CliRunner

from bisect_service.cli.git_refs import upgrade_since
from bisect_service.cli.upgrade_command import upgrade
from bisect_service.domain.errors import InputError
from tests.end_to_end.test_upgrade import git, lock_file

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


@pytest.fixture
def root(tmp_path):
    for path, text in FILES.items():
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_text(text)
    for arguments in (("init",), ("add", "--all"), ("commit", "-m", "The old releases")):
        git(tmp_path, *arguments)
    return tmp_path / "envs/my prod"


def test_versions_come_from_above_the_root_and_from_its_modules_on_both_sides(root, tmp_path):
    (tmp_path / "modules/a/main.tf").write_text(MODULE % "~> 3.2.0")
    stated = upgrade_since("HEAD", root)
    same = {"terraform": "1.9.8", "hashicorp/random": "3.5.1"}
    assert stated.old == same | {"hashicorp/null": "~> 3.1.0"}
    assert stated.new == same | {"hashicorp/null": "~> 3.2.0"}
    assert stated.edited == []


def test_a_file_that_changed_in_more_than_its_versions_is_named(root, tmp_path):
    (tmp_path / "modules/a/more.tf").write_text("locals { a = 1 }\n")
    assert upgrade_since("HEAD", root).edited == ["modules/a/more.tf"]


def test_a_folder_that_is_added_has_nothing_to_upgrade(root, tmp_path):
    added = tmp_path / "envs/added"
    added.mkdir()
    (added / "main.tf").write_text(MODULE % "~> 3.2.0")
    ran = CliRunner().invoke(upgrade, [str(added), "--from", "HEAD", "--check"], standalone_mode=False)
    assert ran.return_value == 0
    assert ran.output.endswith("Nothing to upgrade: this root module is not in HEAD.\n")
    with pytest.raises(InputError, match="does not exist"):
        upgrade_since("HEAD", tmp_path / "envs/misspelt")


@pytest.mark.parametrize("ref", ["1.9.8", "--all"])
def test_what_is_no_ref_is_refused(root, ref):
    with pytest.raises(InputError, match="is neither NAME=VERSION nor a git ref"):
        upgrade_since(ref, root)
