"""What a sandbox can do for each type of provider."""

# The providers that work with no account and no network.
OFFLINE = frozenset(
    {"archive", "cloudinit", "external", "local", "null", "random", "terraform", "time", "tls"}
    | {"helm", "kubectl", "kubernetes"}
)
CLUSTER_CLIENTS = ("kubernetes", "helm", "kubectl")
AWS = "aws"  # runs on an emulator, which is worth its cost only in a report about it
CLOUDS = (AWS, "google", "azurerm", "azuread")


def provider_of(head: str) -> str | None:
    """The type of the provider that a block belongs to, such as kubernetes, from its type and labels."""
    kind, *labels = head.split()
    return labels[0].partition("_")[0] if kind in ("resource", "data", "ephemeral", "provider") else None
