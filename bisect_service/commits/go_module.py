"""What a go.mod says of how to build its repository."""

import re
from collections.abc import Collection

from bisect_service.domain.components import OPENTOFU, TERRAFORM

_ENGINES = {"github.com/hashicorp/terraform": TERRAFORM, "github.com/opentofu/opentofu": OPENTOFU}
_MODULE = re.compile(r'^module\s+"?([^\s"]+?)(?:/v\d+)?"?(?:\s|$)', re.MULTILINE)
_PROVIDER = re.compile(r"(?:^|/)terraform-provider-([\w-]+)$")
_GO = re.compile(r"^go\s+1\.(\d+)(?:\.(\d+))?", re.MULTILINE)
# Older modules build with this one too, so that all of them share one toolchain and its cache.
_OLDEST_MINOR = 20


def module_path(go_mod: str) -> str:
    """The module's path without its major version. Empty if it has none."""
    return found[1] if (found := _MODULE.search(go_mod)) else ""


def provider_type_of(go_mod: str) -> str | None:
    """The type of the provider that the module is, such as "aws"."""
    return found[1].lower() if (found := _PROVIDER.search(module_path(go_mod))) else None


def component_of(go_mod: str, providers: Collection[str]) -> str | None:
    """The engine that the module is, or the one of these providers. A fork's owner does not matter."""
    if kind := provider_type_of(go_mod):
        return next((source for source in providers if source.endswith(f"/{kind}")), None)
    return _ENGINES.get(module_path(go_mod))


def oldest_go(go_mod: str) -> tuple[int, int]:
    """The minor and patch numbers of the oldest Go that is used for the module."""
    found = _GO.search(go_mod)
    return max((int(found[1]), int(found[2] or 0)) if found else (0, 0), (_OLDEST_MINOR, 0))


def main_package(component: str) -> str:
    """The folder of a component's program in its repository."""
    return "./cmd/tofu" if component == OPENTOFU else "."
