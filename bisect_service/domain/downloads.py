"""Which releases are large, and an estimate of what fetching one takes."""

from bisect_service.domain.components import AWS_PROVIDER
from bisect_service.domain.experiment import Release

_LARGE_DOWNLOAD_BYTES = 150 * 10**6
# The connection is not measured, so a plan depends on stored rows alone.
_DOWNLOADED_BYTES_A_SECOND = 25 * 10**6
# Bytes of a download that one core unpacks in a second, as measured on the AWS provider.
_UNPACKED_BYTES_A_SECOND = 80 * 10**6
_UNPACKED_BZIP2_BYTES_A_SECOND = 4 * 10**6


def is_large(release: Release) -> bool:
    """Whether fetching a release is worth avoiding. That is the same whether or not it is cached.

    The AWS provider is known by name: a registry states no sizes, and its small releases are slow to unpack.
    """
    return release.product == AWS_PROVIDER or release.download_bytes >= _LARGE_DOWNLOAD_BYTES


def seconds_to_fetch(release: Release, slots: int) -> float:
    """What a release adds to the time of fetching many. They share a connection, and unpack side by side."""
    size = release.download_bytes or (_LARGE_DOWNLOAD_BYTES if is_large(release) else 0)
    unpacked = _UNPACKED_BZIP2_BYTES_A_SECOND if release.url.endswith(".bz2") else _UNPACKED_BYTES_A_SECOND
    return size / _DOWNLOADED_BYTES_A_SECOND + size / unpacked / slots
