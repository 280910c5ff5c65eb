"""What a release's folder and programs are called in the cache."""

from bisect_service.domain.components import ETCD, KUBERNETES, OPENTOFU, TERRAFORM
from bisect_service.domain.experiment import Release

_PROGRAMS = {
    TERRAFORM: ("terraform",),
    OPENTOFU: ("tofu",),
    KUBERNETES: ("kube-apiserver", "kube-controller-manager"),
    ETCD: ("etcd",),
}


def folder_name(release: Release) -> str:
    """Commits that compile the same files share one folder."""
    version = "build" if release.commit else release.version
    return f"{release.product.replace('/', '-')}-{version}-{release.sha256[:12]}"


def programs_of(release: Release) -> list[tuple[str, str]]:
    """Each program's name in the cache, and a pattern for it in a package, where layouts vary."""
    if release.product in _PROGRAMS:
        return [(name, name) for name in _PROGRAMS[release.product]]
    stem = f"terraform-provider-{release.product.rpartition('/')[2]}"
    return [(f"{stem}_v{release.installed_version}", f"{stem}*")]
