"""Folders that sit at the top of the checkout and inside the package once it is a wheel."""

from pathlib import Path

from bisect_service.errors import InputError


def shipped_folder(name: str) -> Path:
    package = Path(__file__).parent
    return package / name if (package / name).is_dir() else package.parent / name


def example_names() -> list[str]:
    return sorted(spec.parent.name for spec in shipped_folder("examples").glob("*/repro.yaml"))


def example_folder(name: str) -> Path:
    if name not in example_names():
        raise InputError(f"there is no example {name!r}; `tfbisect examples` lists them")
    return shipped_folder("examples") / name
