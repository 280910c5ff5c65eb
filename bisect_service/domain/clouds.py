"""The clouds that have no emulator, and the settings that let their providers run without one.

Each provider is set up so that it fails before it opens a connection. A connection that fails is retried for
minutes, and in words that change from release to release.
"""

import json
from collections.abc import Mapping
from dataclasses import dataclass

_PROJECT = "tfbisect-project"
_NO_SUCH_AZURE = "tfbisect-has-no-azure"
_ID = "00000000-0000-0000-0000-000000000001"


@dataclass(frozen=True)
class Cloud:
    """A cloud that a run cannot reach."""

    name: str
    providers: tuple[str, ...]
    environment: Mapping[str, str]  # for the steps of a repro that uses one of the providers
    overriding: tuple[str, ...]  # the arguments of a provider block that would undo that environment
    refusal: str  # a pattern for the error of a provider that needs the cloud
    cure: str


GOOGLE = Cloud(
    "Google Cloud",
    ("hashicorp/google", "hashicorp/google-beta"),
    {
        # The key is first read when a request is to be signed, so a plan that makes none never notices.
        "GOOGLE_CREDENTIALS": json.dumps(
            {"type": "service_account", "client_email": f"run@{_PROJECT}.invalid", "private_key": "none"}
        ),
        # From 5.0 a plan needs these, which most users keep in their own environment.
        "GOOGLE_PROJECT": _PROJECT,
        "GOOGLE_REGION": "us-central1",
        "GOOGLE_ZONE": "us-central1-a",
    },
    ("credentials", "access_token", "external_credentials"),
    "private key should be a PEM or plain PK[CS]{2}1",
    "Use `--steps validate`, or `--steps plan` with values in place of what it reads from there.",
)
AZURE = Cloud(
    "Azure",
    ("hashicorp/azurerm", "hashicorp/azuread"),
    {
        # These providers sign in before they plan, and before that they look up this name.
        "ARM_ENVIRONMENT": _NO_SUCH_AZURE,
        "ARM_SUBSCRIPTION_ID": _ID,
        "ARM_TENANT_ID": _ID,
        "ARM_CLIENT_ID": _ID,
        "ARM_CLIENT_SECRET": "made-up",
    },
    ("environment", "metadata_host"),
    rf"(?i:{_NO_SUCH_AZURE})|unable to locate metadata for environment"
    r'|/azure(?:rm|ad)" requires explicit configuration',
    "Use `--steps validate`.",
)
CLOUDS = (GOOGLE, AZURE)

# For every command of every cell. Google has no switch, so it gets an address that no request can be made of,
# and so does an Azure provider block that insists on `use_msi`.
METADATA_SERVICES_OFF = {
    "AWS_EC2_METADATA_DISABLED": "true",
    "GCE_METADATA_HOST": "off:off",
    "ARM_USE_MSI": "false",
    "ARM_MSI_ENDPOINT": "off:off",
}
