"""What a configuration needs of the emulated AWS."""

import pytest

from bisect_service.domain.errors import InputError
from bisect_service.domain.experiment import AWS_EMULATOR
from bisect_service.repro.load import load_repro


def loaded(arguments="", more="", **files):
    text = f'provider "aws" {{\n{arguments}\n}}\n{more}'
    return load_repro(
        {"main.tf": text.encode()} | {name.replace("_", "."): data.encode() for name, data in files.items()}
    )


def test_the_provider_brings_the_emulator_and_its_version_into_the_key():
    emulated, without = loaded().experiment, loaded(repro_yaml="aws: false").experiment
    assert (emulated.aws, without.aws) == (AWS_EMULATOR, "")
    assert emulated.digest != without.digest
    assert not load_repro({"main.tf": b'resource "random_pet" "a" {}'}).experiment.aws


def test_the_switch_takes_only_yes_or_no():
    with pytest.raises(InputError, match="unknown aws 'moto'"):
        loaded(repro_yaml="aws: moto")


@pytest.mark.parametrize(
    "arguments, profiles",
    [
        ('profile = "${var.stage}-admin"', {"prod-admin": ""}),
        ("allowed_account_ids = [111122223333, 444455556666]", {"default": "111122223333"}),
        ('profile = "a"\nallowed_account_ids = var.accounts', {"a": "777788889999"}),
        ('assume_role {}\nallowed_account_ids = ["111122223333"]', {}),
        ('profile = null\nallowed_account_ids = []\nshared_credentials_files = ["~/.aws/credentials"]', {}),
    ],
)
def test_what_is_known_before_a_run_stays_as_written(arguments, profiles):
    variables = 'variable "stage" {}\nvariable "accounts" { default = ["777788889999"] }'
    repro = loaded(arguments, variables, terraform_tfvars='stage = "prod"')
    assert repro.experiment.aws_profiles == profiles
    assert arguments.encode() in repro.experiment.files["main.tf"] and not repro.notes


@pytest.mark.parametrize(
    "argument",
    [
        "profile = local.profiles[terraform.workspace]",
        'profile = "two]\\n[lines"',
        "allowed_account_ids = [local.accounts[terraform.workspace]]",
        'shared_credentials_files = ["/Users/me/.aws/credentials"]',
        'https_proxy = "http://proxy.invalid:3128"',
        'custom_ca_bundle = "company.pem"',
    ],
)
def test_what_cannot_work_in_a_sandbox_is_taken_out_with_a_note(argument):
    repro, name = loaded(argument), argument.split()[0]
    assert name.encode() not in repro.experiment.files["main.tf"]
    assert repro.notes == (f"The {name} at main.tf:2 is not used with the emulated AWS.",)
    assert argument.encode() in loaded(argument, repro_yaml="aws: false").experiment.files["main.tf"]


def test_endpoints_come_from_blocks_and_from_a_steps_environment():
    block = 'endpoints {\ns3 = "http://LocalHost:4566"\nsqs = "aws.invalid"\niam = "http://localhost"\n}'
    steps = "steps: [{run: plan, env: {AWS_ENDPOINT_URL: 'http://127.0.0.1:5000', AWS_PROFILE: ci}}]"
    experiment = loaded(block, repro_yaml=steps).experiment
    assert experiment.aws_endpoints == ("127.0.0.1:5000", "aws.invalid:443", "localhost:4566")
    assert experiment.aws_profiles == {"ci": ""}
    assert b"iam" not in experiment.files["main.tf"]


def test_a_command_may_take_longer_by_default():
    timeouts = [loaded(repro_yaml=spec).experiment.timeout for spec in ("", "aws: false", "timeout: 120")]
    assert timeouts == [600, 120, 120]
