"""What the host and an agent agree on: paths inside a sandbox, limits, and how messages are framed.

A request is {"op": a method's name, "args": {...}}. Its reply is {"result": ...}, or {"fault": a sentence,
"limit": a field of Limits or null}.
"""

import json
from typing import Any, NamedTuple

MIB = 1 << 20
NOBODY = 65534

AGENT = "/agent"
RUNTIME = "/runtime"
TOOLS = "/tools"
LINK = "/link"  # a runner sees its own folder here; a service sees the folder that holds them all
SCRATCH = "/tmp"  # the only writable place
WORK = f"{SCRATCH}/work"
HOME = f"{SCRATCH}/home"

# Only a build has these. They are the same for every build, or Go's cache would not serve the next.
SOURCE, MODULES, BUILD_CACHE, OUTPUT = BUILD_FOLDERS = (
    "/mnt/source",
    "/mnt/modules",
    "/mnt/cache",
    "/mnt/output",
)

HOSTNAME = "tfbisect"
LOOPBACK = "127.0.0.1"

LENGTH_BYTES = 4


class Limits(NamedTuple):
    """What one cell may use. Sizes are in bytes."""

    memory: int = 3072 * MIB
    processes: int = 1024  # threads count
    disk: int = 512 * MIB
    files: int = 50_000
    output: int = 128 * MIB  # of one command
    kept_output: int = 4 * MIB

    @property
    def scratch_size(self) -> int:
        """The size of the scratch filesystem.

        It is above the disk limit, so that the watchdog sees a flood before any program sees a full disk.
        """
        return self.disk + 256 * MIB


class Port(NamedTuple):
    """A TCP port of a backing service. A runner sees the port under the same number, on its own loopback."""

    name: str  # names the port's socket in the link folder, so no two services may share one
    number: int


class CommandResult(NamedTuple):
    """What one command did in a runner."""

    exit_code: int | None  # None if it ran out of time
    output: str
    seconds: float
    data: str  # standard output, where it was asked for apart


class AgentFault(Exception):
    """A failure inside a sandbox, which reaches the host as a Fault. `limit` names a field of Limits."""

    def __init__(self, message: str, limit: str | None = None) -> None:
        super().__init__(message)
        self.limit = limit


def frame(message: Any) -> bytes:
    """Encodes a message as its length, followed by its JSON."""
    body = json.dumps(message).encode()
    return len(body).to_bytes(LENGTH_BYTES) + body
