"""Checking a signed SHA256SUMS file."""

from collections.abc import Iterable
from pathlib import Path

from bisect_service.errors import Fault

_KEYS = Path(__file__).with_name("keys")


def shipped_keys(maker: str) -> list[bytes]:
    return [path.read_bytes() for path in sorted(_KEYS.glob(f"{maker}*.asc"))]


def check_signature(sums: bytes, signature: bytes, keys: Iterable[bytes]) -> None:
    """A key is judged as it stood when it signed, so one that has since expired still serves."""
    from pysequoia import Cert, Sig, verify

    try:
        # A renewed key vouches only for later signatures unless it is merged with its older copy.
        merged: dict[str, Cert] = {}
        for cert in (cert for key in keys for cert in Cert.split_bytes(key)):
            merged[cert.fingerprint] = merged.get(cert.fingerprint, cert).merge(cert)
        verify(sums, store=lambda _: list(merged.values()), signature=Sig.from_bytes(signature))
    except RuntimeError as error:
        cause = str(error).partition("\n")[0]
        raise Fault(f"its SHA256SUMS file is not signed by a trusted key ({cause})") from error


def listed_digest(sums: bytes, filename: str) -> str:
    for line in sums.decode().splitlines():
        digest, _, name = line.partition(" ")
        if name.strip(" *") == filename:
            return digest.lower()
    raise Fault(f"its SHA256SUMS file does not list {filename}")
