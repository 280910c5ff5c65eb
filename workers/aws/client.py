"""The host's calls to an emulator's agent, which is `workers/agent/aws/emulator.py`."""

from collections.abc import Sequence

from bisect_service.domain.experiment import MOTO_VERSION
from workers.agent.aws.protocol import Calls
from workers.agent.protocol import Port
from workers.sandbox.launcher import Launcher
from workers.toolchains.runtimes import Runtime

_AGENT = "workers.agent.aws.emulator:EmulatorAgent"
# moto writes its answers by botocore's description of each API.
MOTO = Runtime("AWS emulator", (f"moto={MOTO_VERSION}", "botocore=1.43"), compiled=True)


class EmulatorClient:
    """A sandbox in which moto runs, for one cell at a time. Every failure is a Fault."""

    def __init__(self, launcher: Launcher) -> None:
        """Starts the sandbox in the background, after fetching moto if need be."""
        self.sandbox = launcher.start_service(_AGENT, MOTO)

    async def begin(
        self, runner_name: str, ticket: str, ports: Sequence[Port], account: str, endpoints: Sequence[str]
    ) -> str:
        """Starts an empty AWS and lets a runner in. Returns the certificate that the runner must trust.

        `account` is that of keys that name none, and `endpoints` are hosts to answer for beside AWS's own.
        """
        certificate: str = await self.sandbox.call(
            "begin", runner_name=runner_name, ticket=ticket, ports=ports, account=account, endpoints=endpoints
        )
        return certificate

    async def calls(self) -> Calls:
        """Returns what was called since the last time."""
        return Calls(*await self.sandbox.call("calls"))

    def end(self) -> None:
        """Starts to shut the runner out, and to throw its AWS away."""
        self.sandbox.call("end")
