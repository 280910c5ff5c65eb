"""The emulated AWS, with the real provider and its block as people write it."""

import pytest

from tests.workers.lab import printed, script_files

pytestmark = pytest.mark.asyncio(loop_scope="module")
OLD = {"hashicorp/aws": "4.36.0"}

ACCOUNTS = """
variable "profile" { default = "work" }
provider "aws" {
  profile             = var.profile
  allowed_account_ids = ["111122223333"]
}
provider "aws" {
  alias  = "audit"
  region = "eu-west-2"
  assume_role { role_arn = "arn:aws:iam::444455556666:role/audit" }
  allowed_account_ids = ["444455556666"]
}
provider "aws" {
  alias             = "local"
  region            = "eu-west-3"
  access_key        = "test"
  secret_key        = "test"
  endpoints {
    s3  = "http://localhost:4566"
    ssm = "https://aws.test.invalid:8443"
    sts = "https://127.0.0.1:4567"
  }
}
"""
IN_EACH_ACCOUNT = """
resource "aws_ssm_parameter" "ALIAS" {
  provider = PROVIDER
  name     = "same-name"
  type     = "String"
  value    = "ALIAS"
}
resource "aws_s3_bucket" "ALIAS" {
  provider = PROVIDER
  bucket   = "BUCKET"
}
output "ALIAS" { value = aws_ssm_parameter.ALIAS.arn }
"""
ONE_USER = """
resource "aws_iam_user" "a" { name = "only-one" }
output "id" { value = aws_iam_user.a.unique_id }
"""
IN_THE_CLUSTER = """
resource "kubernetes_config_map" "a" {
  metadata { name = "a" }
  data = { arn = aws_iam_user.a.arn }
}
"""
LOOKS_AROUND = """
import os, urllib.request
print(os.environ["AWS_EC2_METADATA_DISABLED"])
for scheme in ("https", "http"):
    try:
        urllib.request.urlopen(f"{scheme}://not-aws.invalid/", timeout=20)
    except OSError as error:
        print(type(getattr(error, "reason", error)).__name__, "no network" in str(error))
"""


def pytest_generate_tests(metafunc):
    if "versions" in metafunc.fixturenames:
        labels = (
            ["3.74.0", "4.36.0", "5.67.0", "6.46.0"] if metafunc.config.getoption("whole") else ["5.67.0"]
        )
        metafunc.parametrize("versions", [{"hashicorp/aws": label} for label in labels], ids=labels)


def assert_passed(transcript):
    assert all(entry.is_as_expected for entry in transcript), transcript[-1].output


async def test_profiles_roles_aliases_accounts_and_endpoints_work_as_written(default_lab, versions):
    resources = "".join(
        IN_EACH_ACCOUNT.replace("ALIAS", alias).replace("PROVIDER", provider).replace("BUCKET", bucket)
        for alias, provider, bucket in (
            ("work", "aws", "logs.work"),
            ("audit", "aws.audit", "audit"),
            ("local", "aws.local", "local"),
        )
    )
    files = {"main.tf": ACCOUNTS + resources}
    experiment, _ = await default_lab.cell(files, versions)
    assert experiment.files["main.tf"].decode() == files["main.tf"]
    (applied,) = await default_lab.run(files, versions=versions, steps=["apply"], timeout=120)
    assert_passed([applied])
    for place in ("us-east-1:111122223333", "eu-west-2:444455556666", "eu-west-3:123456789012"):
        assert f"arn:aws:ssm:{place}:parameter/same-name" in applied.output
    assert {"sts:AssumeRole", "s3:CreateBucket", "s3:HeadBucket", "ssm:PutParameter"} <= set(applied.calls)
    assert not applied.unserved


async def test_each_cell_has_an_empty_aws_and_ids_of_its_own(lab):
    outputs = []
    for _ in range(2):
        transcript = await lab.run({"main.tf": ONE_USER}, versions=OLD, steps=["apply"])
        assert_passed(transcript)
        outputs.append(transcript[-1].output.rpartition("Outputs:")[2])
    assert outputs[0] != outputs[1]


async def test_only_aws_is_emulated_and_the_metadata_service_is_off(lab):
    transcript = await lab.run(script_files(LOOKS_AROUND, "python3"), steps=["apply"], aws=True)
    assert printed(transcript) == ["true", "OSError True", "RemoteDisconnected False"]
    without = await lab.script('echo "$AWS_EC2_METADATA_DISABLED [$HTTPS_PROXY]"; grep localhost /etc/hosts')
    assert without == ["true []", "127.0.0.1 localhost tfbisect"]


async def test_a_repro_has_aws_and_a_cluster_together(default_lab):
    configuration = ONE_USER + IN_THE_CLUSTER
    transcript = await default_lab.run({"main.tf": configuration}, versions=OLD, steps=["apply", "converged"])
    assert_passed(transcript)
    assert "Resources: 2 added" in transcript[0].output
    assert "iam:CreateUser" in transcript[0].calls and "iam:CreateUser" not in transcript[1].calls
