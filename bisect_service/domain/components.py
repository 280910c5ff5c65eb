"""A component is one thing that has releases: an engine, a provider, or a backing service's program.

It is known everywhere by its name, which is what is stored and what the JSON shows.
"""

from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

TERRAFORM = "terraform"
OPENTOFU = "opentofu"
KUBERNETES = "kubernetes"
ETCD = "etcd"
AWS_PROVIDER = "hashicorp/aws"
KUBERNETES_PROVIDER = "hashicorp/kubernetes"

# An engine is Terraform or OpenTofu.
Role = Literal["engine", "provider", "service"]


@dataclass(frozen=True)
class Component:
    """What follows from a component's name."""

    name: str  # a constant above, or a provider's source such as hashicorp/aws
    role: Role
    title: str  # as a sentence names it
    repository: str  # on GitHub, as owner/name
    address: str  # in the pages' addresses, where every component has two parts

    @property
    def is_provider(self) -> bool:
        return self.role == "provider"

    @property
    def is_engine(self) -> bool:
        return self.role == "engine"

    @property
    def short_name(self) -> str:
        """A provider's type, such as "aws". Any other component's name."""
        return self.name.rpartition("/")[2]

    @property
    def axis(self) -> str:
        """The option that selects its releases: provider, terraform or kubernetes."""
        return {"provider": "provider", "engine": TERRAFORM}.get(self.role, self.name)


def _built_in(name: str, role: Role, title: str, repository: str) -> tuple[str, Component]:
    return name, Component(name, role, title, repository, address=repository)


_BUILT_IN = dict(
    [
        _built_in(TERRAFORM, "engine", "Terraform", "hashicorp/terraform"),
        _built_in(OPENTOFU, "engine", "OpenTofu", "opentofu/opentofu"),
        _built_in(KUBERNETES, "service", "Kubernetes", "kubernetes/kubernetes"),
        _built_in(ETCD, "service", "etcd", "etcd-io/etcd"),
    ]
)


@lru_cache(maxsize=1024)
def component(name: str) -> Component:
    """The component of this name. Whatever is not built in is a provider."""
    if name in _BUILT_IN:
        return _BUILT_IN[name]
    # A namespace in the registries is its owner's name on GitHub.
    namespace, _, provider_type = name.rpartition("/")
    return Component(name, "provider", name, f"{namespace}/terraform-provider-{provider_type}", address=name)


def component_at(address: str) -> Component:
    """The component that has this address on the pages."""
    address = address.lower()
    return next((each for each in _BUILT_IN.values() if each.address == address), component(address))


def name_of(name: str) -> str:
    """A component's name as a sentence gives it."""
    return component(name).title
