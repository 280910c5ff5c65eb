"""The emulator's agent: gives each cell a new AWS, in a process that ends with the cell.

The agent loads moto and keeps none of its state. Each cell's process is a fork of the agent, so it starts at
once, and nothing of an earlier cell can be left in it.
"""

import gc
import importlib
import json
import os
import site
import socket
import threading
from contextlib import ExitStack
from pathlib import Path

from workers.agent import relay
from workers.agent.aws.protocol import Calls
from workers.agent.protocol import LOOPBACK, SCRATCH, AgentFault, Limits, Port
from workers.agent.watchdog import Watchdog, kill_everything

LOG = Path(SCRATCH, "requests")
MOTO_SETTINGS = {
    "MOTO_IAM_LOAD_MANAGED_POLICIES": "true",
    "MOTO_DISABLE_GLOBAL_CORS": "true",
    "HOME": SCRATCH,
}
_NEEDED_BY_ALL = ("sts", "iam")


class EmulatorAgent:
    """Carries out the requests of `EmulatorClient`, which describes each of them."""

    def __init__(self, limits: Limits) -> None:
        os.environ.update(MOTO_SETTINGS)
        site.main()  # agents start without the packages of their Python
        from workers.agent.aws.certificates import Authority

        importlib.import_module("workers.agent.aws.front")
        importlib.import_module("moto.iam.access_control")  # or every cell's first request would
        self._authority = Authority()
        self._watchdog = Watchdog("the emulated AWS", limits)
        self._cell = ExitStack()
        self._server = 0
        self._read_up_to = 0
        self._used = set(_NEEDED_BY_ALL)  # moto's services
        self._loaded: set[str] = set()
        self._load_used()

    def begin(
        self, runner_name: str, ticket: str, ports: list[tuple[str, int]], account: str, endpoints: list[str]
    ) -> str:
        self._cell.close()
        LOG.write_text("")
        self._read_up_to = 0
        relayed = [Port(*port) for port in ports]
        listening = [socket.create_server((LOOPBACK, port.number)) for port in relayed]
        if not (server := os.fork()):
            try:
                self._serve(listening, account, endpoints)
            finally:
                os._exit(1)
        self._server = server
        for each in listening:
            each.close()
        self._cell.callback(self._stop_server)
        self._watchdog.arm()
        entrances = relay.Entrances(relayed)
        entrances.open(runner_name, ticket)
        self._cell.callback(entrances.close, runner_name)
        return self._authority.certificate.decode()

    def calls(self) -> Calls:
        self._watchdog.check()
        if os.waitid(os.P_PID, self._server, os.WEXITED | os.WNOHANG | os.WNOWAIT):
            raise AgentFault("the emulated AWS stopped")
        with LOG.open("rb") as log:
            log.seek(self._read_up_to)
            lines = [line for line in log if line.endswith(b"\n")]
        self._read_up_to += sum(map(len, lines))
        is_served: dict[str, bool] = {}
        for operation, was_served, services in map(json.loads, lines):
            is_served[operation] = is_served.get(operation, True) and was_served
            self._used.update(services)
        return Calls(list(is_served), [operation for operation, served in is_served.items() if not served])

    def end(self) -> None:
        self._cell.close()
        self._load_used()

    def _load_used(self) -> None:
        """Loads the code and models of the services that cells have used, so that later ones need not."""
        from moto.moto_api._internal import moto_api_backend

        from workers.agent.aws.emulation import application_of
        from workers.agent.aws.operations import routes_of

        if not (services := self._used - self._loaded):
            return
        for service in services:
            application_of(service)
            routes_of({"awslambda": "lambda"}.get(service, service))
        self._loaded |= services
        moto_api_backend.reset()  # to list a service's addresses moto makes an account, which has ids
        gc.collect()
        gc.freeze()  # a cell's collector would go through all that is loaded, and so copy its pages

    def _serve(self, listening: list[socket.socket], account: str, endpoints: list[str]) -> None:
        from moto.moto_api._internal import mock_random

        from workers.agent.aws.emulation import Emulation
        from workers.agent.aws.front import Front

        with Path(os.devnull).open("w") as nowhere:  # moto prints, and the agent's output is for the host
            os.dup2(nowhere.fileno(), 1)
            os.dup2(nowhere.fileno(), 2)
        mock_random.seed()  # or every cell would get the same ids
        front = Front(self._authority, Emulation(account, LOG.open("a")), endpoints)
        for each in listening:
            relay.Listener(each, front.serve)
        threading.Event().wait()

    def _stop_server(self) -> None:
        self._watchdog.disarm()
        kill_everything()
        os.waitpid(self._server, 0)
