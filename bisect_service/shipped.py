"""Folders that sit at the top of the checkout and inside the package once it is a wheel."""

from pathlib import Path


def shipped_folder(name: str) -> Path:
    package = Path(__file__).parent
    return package / name if (package / name).is_dir() else package.parent / name
