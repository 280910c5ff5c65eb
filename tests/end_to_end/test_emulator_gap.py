"""A real gap of the emulated AWS: from 5.67.0 on, the provider's plan calls an API that moto lacks."""

RELEASES = "terraform 1.13.5 hashicorp/aws 5.66.0 5.67.0"
OPERATION = "states:ValidateStateMachineDefinition"
STATE_MACHINE = """
provider "aws" {
  region = "eu-west-1"
}

resource "aws_sfn_state_machine" "idle" {
  name       = "idle"
  role_arn   = "arn:aws:iam::123456789012:role/idle"
  definition = jsonencode({ StartAt = "End", States = { End = { Type = "Succeed" } } })
}
"""


def test_a_call_that_the_emulator_lacks_is_no_regression(tfbisect):
    repro = tfbisect.repro({"main.tf": STATE_MACHINE})
    result = tfbisect.json("bisect", repro, "--bad", "aws=5.67.0", releases=RELEASES)
    assert (result["conclusion"], result["pin"], result["runs"]) == ("inconclusive", None, 1)
    assert (result["reported"]["reason"], result["reported"]["unserved"]) == ("emulator", [OPERATION])
    assert OPERATION in result["summary"]

    before = tfbisect.json("run", repro, "--provider", "5.66.0", releases=RELEASES)
    assert before["verdict"] == "good"
    assert set(result["reported"]["calls"]) - set(before["calls"]) == {OPERATION}
    assert before["summary"].endswith("It ran on an emulated AWS.")
