"""What the runner asks of a backing service, and what a cell gets from one."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from typing import NamedTuple, Protocol

from bisect_service.domain.experiment import Experiment, Mode, Release, Step, Toolset
from bisect_service.domain.transcript import Entry
from workers.agent.protocol import Port
from workers.sandbox.runner_client import RunnerClient

MAX_IDLE_SECONDS = 15 * 60  # after which a server that no cell uses is stopped


class CellNeeds(NamedTuple):
    """The cell that a service is to be made ready for."""

    experiment: Experiment
    toolset: Toolset
    mode: Mode  # Mode.PLAIN asks for a server that is freshly started and not shared
    folders: Mapping[Release, str]  # where each release is in a sandbox


class ServiceAccess(NamedTuple):
    """How the programs of a cell reach a service."""

    ports: Sequence[Port]  # relayed to the same numbers on the runner's loopback
    ticket: str  # the secret that the runner's agent shows to the service's agent
    files: Mapping[str, bytes] = {}  # laid in the working folder before the first step
    environment: Mapping[str, str] = {}  # given to every command; a step's own `env` wins
    home_files: Mapping[str, bytes] = {}  # laid in the home folder


class Lease(Protocol):
    """One cell's use of one service."""

    access: ServiceAccess
    # Whether another cell may have disturbed this one, which must then run again. It is set as the lease
    # ends, and the service sees to it that the next lease is not disturbed in the same way.
    disturbed: bool

    async def set_up(self) -> Entry | None:
        """Finishes loading the repro's starting data, and returns the entry for step 0 if there is any."""

    def takes(self, step: Step) -> bool:
        """Whether this service carries out the step, in place of Terraform."""

    async def take_step(self, number: int, step: Step) -> Entry:
        """Carries out a step that `takes` accepted."""

    async def observed(self, entry: Entry) -> Entry:
        """Adds what the service saw of a command that has just ended to the command's entry."""


class BackingService(Protocol):
    """One kind of server that cells may need. It keeps its own sandboxes, which the launcher closes."""

    memory: int  # the bytes that the server of one cell is likely to take

    def is_wanted(self, experiment: Experiment) -> bool:
        """Whether the cells of this experiment need the service. If not, no other method is called."""

    def releases(self, toolset: Toolset) -> list[Release]:
        """The releases of the toolset that the service runs. They are fetched before `warm`."""

    def warm(self, needs: CellNeeds) -> None:
        """Starts a server in the background, so that the first such cell waits less."""

    def lease(self, needs: CellNeeds, runner: RunnerClient) -> AbstractAsyncContextManager[Lease]:
        """Resets a server to the state that the cell starts from, and lets the runner in while it lasts.

        Raises Fault if the server does not start, or has died by the end of the lease.
        """
