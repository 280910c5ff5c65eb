"""The emulated AWS as a backing service."""

import asyncio
import secrets
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from urllib.parse import urlsplit

from msgspec import UNSET

from bisect_service.domain.experiment import Experiment, Release, Step, Toolset
from bisect_service.domain.transcript import Entry
from bisect_service.repro.aws import LOOPBACK_HOSTS
from bisect_service.sizes import MB
from workers.agent.aws.protocol import DEFAULT_ACCOUNT, PROXY_PORT, access_key_of
from workers.agent.protocol import HOME, LOOPBACK, Port
from workers.aws.client import EmulatorClient
from workers.sandbox.launcher import Launcher
from workers.sandbox.runner_client import RunnerClient
from workers.services.protocol import MAX_IDLE_SECONDS, CellNeeds, ServiceAccess

_REGION = "us-east-1"  # where a provider block names none
_AUTHORITY = ".aws/emulator.pem"
_PROXY = f"http://{LOOPBACK}:{PROXY_PORT.number}"
_ENVIRONMENT = {
    "HTTPS_PROXY": _PROXY,
    "HTTP_PROXY": _PROXY,
    "SSL_CERT_FILE": f"{HOME}/{_AUTHORITY}",
    "AWS_DEFAULT_REGION": _REGION,
}


@dataclass
class EmulatorLease:
    """One cell's use of an emulator. `Lease` describes the methods."""

    emulator: EmulatorClient
    access: ServiceAccess
    disturbed: bool = False

    async def set_up(self) -> Entry | None:
        return None

    def takes(self, step: Step) -> bool:
        return False

    async def take_step(self, number: int, step: Step) -> Entry:
        raise NotImplementedError("the emulator takes no step")

    async def observed(self, entry: Entry) -> Entry:
        called, unserved = await self.emulator.calls()
        return replace(entry, calls=tuple(called), unserved=tuple(unserved) or UNSET)


class AwsService:
    """Gives each cell an empty AWS of its own. `BackingService` describes the methods."""

    memory = 300 * MB

    def __init__(self, launcher: Launcher, slots: int) -> None:
        self._launcher = launcher
        self._warm = min(slots, 2)
        self._idle: dict[EmulatorClient, asyncio.TimerHandle] = {}  # each with the time at which it stops
        self._busy = 0

    def is_wanted(self, experiment: Experiment) -> bool:
        return bool(experiment.aws) and any(step.kind != "validate" for step in experiment.steps)

    def releases(self, toolset: Toolset) -> list[Release]:
        return []

    def warm(self, needs: CellNeeds) -> None:
        for _ in range(self._warm - self._busy - len(self._idle)):
            self._rest(EmulatorClient(self._launcher))

    @asynccontextmanager
    async def lease(self, needs: CellNeeds, runner: RunnerClient) -> AsyncIterator[EmulatorLease]:
        experiment, ticket = needs.experiment, secrets.token_hex(16)
        accounts = {"default": "", **experiment.aws_profiles}
        account = accounts["default"] or DEFAULT_ACCOUNT
        endpoints = [urlsplit(f"//{each}") for each in experiment.aws_endpoints]
        # Go sends nothing for the loopback through a proxy, so those ports are relayed too.
        local = sorted({each.port for each in endpoints if each.port and each.hostname in LOOPBACK_HOSTS})
        ports = [
            PROXY_PORT,
            *(Port(f"aws-{number}", number) for number in local if number != PROXY_PORT.number),
        ]
        emulator = self._take()
        self._busy += 1
        try:
            await runner.started()
            hosts = [each.hostname for each in endpoints if each.hostname]
            authority = await emulator.begin(runner.sandbox.name, ticket, ports, account, hosts)
            files = _profile_files(accounts, account) | {_AUTHORITY: authority.encode()}
            yield EmulatorLease(emulator, ServiceAccess(ports, ticket, {}, _ENVIRONMENT, home_files=files))
        finally:
            self._busy -= 1
            emulator.end()
            self._rest(emulator)

    def _take(self) -> EmulatorClient:
        """The emulator that was used last, since it has imported the most, or else a new one."""
        while self._idle:
            emulator, expiry = self._idle.popitem()
            expiry.cancel()
            if emulator.sandbox.alive:
                return emulator
        return EmulatorClient(self._launcher)

    def _rest(self, emulator: EmulatorClient) -> None:
        self._idle[emulator] = asyncio.get_running_loop().call_later(MAX_IDLE_SECONDS, emulator.sandbox.close)


def _profile_files(accounts: Mapping[str, str], default_account: str) -> dict[str, bytes]:
    """AWS's two files of settings, with made-up keys for each profile."""
    credentials = config = ""
    for profile, account in accounts.items():
        key = access_key_of(account or default_account)
        credentials += f"[{profile}]\naws_access_key_id = {key}\naws_secret_access_key = made-up\n"
        config += f"[{profile if profile == 'default' else f'profile {profile}'}]\nregion = {_REGION}\n"
    return {".aws/credentials": credentials.encode(), ".aws/config": config.encode()}
