"""How much disk a release will take, told before it is downloaded."""

from bisect_service.domain.downloads import is_large
from bisect_service.domain.experiment import Release
from bisect_service.sizes import GB, MB
from workers.toolchains.space import Need

# Of a Go program to its package.
_LEAST_RATIO, _USUAL_RATIO, _MOST_RATIO = 3, 3.5, 5
_USUAL_RELEASE_BYTES = 100 * MB
UNKNOWN_NEED = Need(0, 2 * GB)


def unpacked_size(release: Release) -> int:
    return int(release.download_bytes * _USUAL_RATIO) or (GB if is_large(release) else _USUAL_RELEASE_BYTES)


def need_of(release: Release) -> Need:
    """The room for a release's package and its programs together."""
    if release.commit or not release.url:
        return Need(0, 0)  # a build that has gone cannot be fetched
    if package := release.download_bytes:
        return Need(package * (1 + _LEAST_RATIO), package * (1 + _MOST_RATIO))
    return UNKNOWN_NEED
