"""A report's words in a form that can be searched and not read, since they may hold a secret."""

import base64
import hashlib
import re
from collections.abc import Iterator

_RUN = 3  # words
_DIGEST_BYTES = 4
_MAX_WORDS = 2_000


def fingerprint_of(text: str) -> str:
    """A short digest of each run of three words, among the text's first."""
    return base64.b64encode(b"".join(sorted(set(_digests(words_of(text)[:_MAX_WORDS]))))).decode()


def has_phrase(fingerprint: str, phrase: str) -> bool:
    """Whether the text had these words in this order. The phrase must have at least three."""
    data = base64.b64decode(fingerprint)
    known = {data[start : start + _DIGEST_BYTES] for start in range(0, len(data), _DIGEST_BYTES)}
    return known.issuperset(_digests(words_of(phrase)))


def words_of(text: str) -> list[str]:
    return re.findall(r"[a-z_]++", text.lower())


def _digests(words: list[str]) -> Iterator[bytes]:
    for start in range(len(words) - _RUN + 1):
        yield hashlib.blake2s(
            " ".join(words[start : start + _RUN]).encode(), digest_size=_DIGEST_BYTES
        ).digest()
