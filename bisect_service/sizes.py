"""Amounts of disk and memory, as people write them."""

import re

MB = 10**6
GB = 10**9
_SIZE = re.compile(r"(\d{1,9}(?:\.\d{1,9})?) *([mgt])(i?)b?", re.IGNORECASE | re.ASCII)
_POWERS = {"m": 2, "g": 3, "t": 4}


def read_size(text: str) -> int | None:
    """Returns the bytes in a size such as 20GB, 1.5 GiB or 500m, or None if the text is no such size."""
    match = _SIZE.fullmatch(text.strip())
    if not match:
        return None
    number, unit, is_binary = match.groups()
    return round(float(number) * int((1024 if is_binary else 1000) ** _POWERS[unit.lower()]))


def size_in_words(size: int) -> str:
    return f"{round(size / GB, 1):g} GB" if size >= GB else f"{size / MB:.0f} MB"
