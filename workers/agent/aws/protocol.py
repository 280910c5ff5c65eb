"""What the host and the emulator's agent agree on."""

from typing import NamedTuple

from workers.agent.protocol import Port

PROXY_PORT = Port("aws", 24566)
DEFAULT_ACCOUNT = "123456789012"
_KEY_PREFIX = "AKIATFBI"


class Calls(NamedTuple):
    """The API operations that were called, each once and in order, and those that could not be served."""

    called: list[str]
    unserved: list[str]


def access_key_of(account: str) -> str:
    """The made-up access key that signs in to an account."""
    return _KEY_PREFIX + account


def account_of(access_key: str) -> str | None:
    """The account of a key that `access_key_of` made. None for any other key."""
    return access_key.removeprefix(_KEY_PREFIX) if access_key.startswith(_KEY_PREFIX) else None
