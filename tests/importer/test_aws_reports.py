from pathlib import Path

import pytest

from tests.importer.test_reading import read

FORM = (Path(__file__).parent / "reports" / "aws-form.txt").read_text()
QUEUE = '```hcl\nresource "aws_sqs_queue" "a" {}\n```\n'
CORE_THEN_PROVIDER = "### Terraform Core Version\n\n1.5.7\n\n### AWS Provider Version\n\n"
BOTH = "### Terraform and AWS Provider Version\n\n"
OLD_BOTH = "### Community Note\n\n* Vote.\n\n### Terraform CLI and Terraform AWS Provider Version\n\n"


@pytest.mark.parametrize("copied", [str, lambda text: text.replace("### ", "")])
def test_the_form_gives_a_repro_that_keeps_the_provider(copied):
    draft, files, spec = read(copied(FORM))
    assert spec == {
        "title": "merging the default tags fails when none are set",
        "reported": {"terraform": "1.13.5", "providers": {"hashicorp/aws": "4.36.0"}},
        "good": {"providers": {"aws": "4.35.0"}},
        "symptom": "argument must not be null",
        "steps": ["plan"],
    }
    assert (draft.runnable, draft.missing) == (True, [])
    main = files["main.tf"]
    assert 'data "aws_default_tags"' in main and 'resource "random_pet"' in main and "workaround" not in main
    assert 'default = "us-east-1"' in files["placeholders.tf"]
    assert "arn:aws:iam::123456789012:role/deploy" in main
    assert "canary" not in repr(draft).lower()


@pytest.mark.parametrize(
    "versions",
    [
        CORE_THEN_PROVIDER + "5.67.0",
        CORE_THEN_PROVIDER + "hashicorp/aws v5.67.0",
        CORE_THEN_PROVIDER + "5.9.0,5.67.0, 5.66.0",
        CORE_THEN_PROVIDER + "5.67.0 (not working), 5.68.0 is fine",
        BOTH + "```console\nTerraform v1.5.7\n+ provider registry.terraform.io/hashicorp/aws v5.67.0\n```",
        BOTH + "```console\n1.5.7\n5.67.0\n```",
        BOTH + "5.67.0 and 1.5.7",
        BOTH + "Terraform 1.5.7 with AWS 5.67.0, aws-cli/9.1.0",
        OLD_BOTH + "terraform: v1.5.7\nprovider : v5.67.0",
        OLD_BOTH + "`Terraform v1.5.7`\n`hashicorp/aws 5.67.0`\n`hashicorp/google 6.1.0`",
    ],
)
def test_versions_as_each_form_gets_them(versions):
    _, _, spec = read(f"{versions}\n\n### Affected Resource(s)\n\nSince 9.9.9\n{QUEUE}")
    assert spec["reported"] == {"terraform": "1.5.7", "providers": {"hashicorp/aws": "5.67.0"}}


def test_terraforms_version_alone_is_not_the_providers():
    assert read(f"{BOTH}1.5.7\n\n### Expected Behavior\n{QUEUE}")[2]["reported"] == {"terraform": "1.5.7"}


def test_a_heading_is_no_title():
    assert "title" not in read(f"Community Note\n{QUEUE}")[2]


def test_the_steps_end_before_the_log():
    steps = "### Steps to Reproduce\n1. Apply it\n### Debug Logging\n$ terraform destroy\n"
    assert read(QUEUE + steps)[2]["steps"] == ["apply"]


@pytest.mark.parametrize(
    ("error", "symptom"),
    [
        (
            "Error: updating DynamoDB Table (orders): operation error DynamoDB: UpdateTimeToLive, https"
            " response error StatusCode: 400, RequestID: 7Q, api error ValidationException: TimeToLive is"
            " already disabled",
            "TimeToLive is already disabled",
        ),
        (
            "Error: creating S3 Bucket (logs): operation error S3: CreateBucket, https response error"
            " StatusCode: 409, RequestID: 7Q, HostID: a/b=, BucketAlreadyExists: ",
            "BucketAlreadyExists",
        ),
        (
            "Error: error creating SQS Queue (orders): InvalidAttributeValue: The delay is out of its range."
            "\n\tstatus code: 400, request id: 7q",
            "The delay is out of its range",
        ),
        ("Error: waiting for the new SQS Queue (orders) to settle: timeout", "waiting for the new SQS Queue"),
    ],
)
def test_a_symptom_is_not_what_every_refusal_says(error, symptom):
    assert read(f"{QUEUE}```\n{error}\n```")[2]["symptom"] == symptom


@pytest.mark.parametrize(
    ("rest", "is_kept"),
    [
        ('resource "random_pet" "a" {}\n', True),
        ('resource "kubernetes_namespace" "a" {}\n', False),
        (f'resource "kubernetes_namespace" "a" {{}}\n{CORE_THEN_PROVIDER}5.67.0', True),
    ],
)
def test_aws_goes_only_from_a_report_about_something_else(rest, is_kept):
    assert ("aws_sqs_queue" in read(QUEUE + rest)[1]["main.tf"]) == is_kept


@pytest.mark.parametrize("account", ["aws", "210987654321", "*", "${local.account}", ""])
def test_an_arn_that_is_not_blanked_out_stays(account):
    arn = f"arn:aws:iam::{account}:policy/a"
    assert arn in read(f'resource "aws_iam_role" "a" {{\n  permissions_boundary = "{arn}"\n}}')[1]["main.tf"]


def test_a_functions_missing_package_is_named():
    draft, _, _ = read(
        'resource "aws_lambda_function" "a" {\n  source_code_hash = filebase64sha256("a.zip")\n}'
    )
    assert (draft.runnable, draft.missing[0]) == (True, "The file a.zip, which the configuration reads.")
