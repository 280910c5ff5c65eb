"""The providers of Google Cloud and Azure, which have no emulator."""

import pytest

GOOGLE = """provider "google" {
  credentials                 = file("key.json")
  impersonate_service_account = "deploy@acme.iam.gserviceaccount.com"
}
resource "google_storage_bucket" "logs" {
  name     = "logs"
  location = "EU"
}
"""
LABELS = """resource "google_pubsub_topic" "orders" {
  name   = "orders"
  labels = { team = "shop" }
}
"""
CLUSTER = 'resource "google_container_cluster" "a" {\n  name = "a"\n  enable_binary_authorization = true\n}\n'
PRINCIPAL = """resource "azuread_service_principal" "app" {
  application_id = "00000000-0000-0000-0000-000000000002"
}
"""
GROUP = """provider "azurerm" {
  features {}
  environment = "public"
  use_msi     = true
}
resource "azurerm_resource_group" "a" {
  name     = "a"
  location = "westeurope"
}
"""
REPORTED = "reported: {terraform: 1.13.5}\n"


def repro(tfbisect, configuration):
    return tfbisect.repro({"main.tf": configuration, "repro.yaml": REPORTED})


@pytest.mark.parametrize(
    ("configuration", "step", "edge"),
    [(GOOGLE + CLUSTER, "plan", ("4.84.0", "5.0.0")), (PRINCIPAL, "validate", ("2.53.1", "3.0.0"))],
    ids=["google", "azure"],
)
def test_a_change_of_schema_is_bisected(tfbisect, configuration, step, edge):
    result = tfbisect.json("bisect", repro(tfbisect, configuration), "--steps", step, "--axis", "provider")
    axis = result["axes"]["provider"]
    assert (result["conclusion"], axis["last_good"], axis["first_bad"]) == ("regression", *edge)


@pytest.mark.parametrize(
    ("configuration", "arguments", "cloud"),
    [
        (GOOGLE, ["run", "--steps", "apply", "--symptom", "storage.googleapis.com"], "Google Cloud"),
        ('data "google_project" "a" {}', ["bisect", "--good", "google=4.84.0"], "Google Cloud"),
        (GROUP, ["run"], "Azure"),
        (PRINCIPAL, ["bisect", "--axis", "provider"], "Azure"),  # only the older release gets that far
    ],
    ids=["apply", "data source", "azurerm", "older release"],
)
def test_a_step_that_needs_the_cloud_is_no_bug(tfbisect, configuration, arguments, cloud):
    command, *options = arguments
    message = tfbisect.json(command, repro(tfbisect, configuration), *options, status=2)["error"]["message"]
    assert f"needs {cloud}, which has no emulator here. Use `--steps validate`" in message


def test_an_upgrade_of_google_goes_as_far_as_a_plan(tfbisect):
    result = tfbisect.json("upgrade", repro(tfbisect, GOOGLE + LABELS), "--from", "google=4.84.0")
    assert (result["depth"], result["verdict"]) == ("plan", "changes")
    assert result["not_applied"] == ["google_pubsub_topic.orders", "google_storage_bucket.logs"]
    assert {(each["kind"], each["first_bad"]) for each in result["findings"]} == {("value", "5.0.0")}


def test_an_upgrade_of_azure_goes_as_far_as_validate(tfbisect):
    result = tfbisect.json("upgrade", repro(tfbisect, PRINCIPAL), "--from", "azuread=2.53.1")
    assert (result["depth"], result["verdict"]) == ("validate", "breaks")
    assert {each["first_bad"] for each in result["findings"]} == {"3.0.0"}


def test_every_run_has_the_metadata_services_off(tfbisect):
    configuration = """resource "terraform_data" "a" {
  provisioner "local-exec" {
    command = "echo $AWS_EC2_METADATA_DISABLED $GCE_METADATA_HOST $ARM_USE_MSI $ARM_MSI_ENDPOINT"
  }
}
"""
    cell = tfbisect.json("run", repro(tfbisect, configuration), "--steps", "apply")
    assert "true off:off false off:off" in cell["output"][-1]["output"]
