"""The cores and the memory that this process may use."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path


def cores() -> int:
    if hasattr(os, "sched_getaffinity"):  # macOS and Windows lack it
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def memory(root: Path = Path("/")) -> int | None:
    """Returns the machine's bytes of memory, or its control group's limit if that is less.

    It is None on anything but Linux, where no cell runs.
    """
    try:
        amounts = dict(line.split()[:2] for line in (root / "proc/meminfo").read_text().splitlines())
    except OSError:
        return None
    limits = [int(amounts["MemTotal:"]) * 1024]
    for file in _limit_files(root):
        with suppress(OSError, ValueError):  # a group with no limit has no such file, or says "max"
            limits.append(int(file.read_text()))
    return min(limits)


def _limit_files(root: Path) -> Iterator[Path]:
    """Yields the files that could limit this process's control group, or one above it.

    A container sees its own group as the topmost, whatever path it is told.
    """
    try:
        memberships = (root / "proc/self/cgroup").read_text().splitlines()
    except OSError:
        return
    for membership in memberships:
        _, controllers, path = membership.split(":", 2)
        group = Path(path.lstrip("/"))
        for folder in (group, *group.parents):
            if not controllers:  # cgroup v2
                yield root / "sys/fs/cgroup" / folder / "memory.max"
            elif "memory" in controllers.split(","):
                yield root / "sys/fs/cgroup/memory" / folder / "memory.limit_in_bytes"
