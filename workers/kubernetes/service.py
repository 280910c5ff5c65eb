"""The Kubernetes cluster as a backing service."""

import secrets
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass

from bisect_service.domain.errors import Fault
from bisect_service.domain.experiment import KUBECONFIG, Experiment, Mode, Release, Step, Toolset
from bisect_service.domain.transcript import Entry
from bisect_service.sizes import MB
from workers.agent.kubernetes.protocol import API_PORT, Applied
from workers.kubernetes.client import ClusterClient, ClusterPrograms
from workers.kubernetes.pool import ClusterNeed, ClusterPool
from workers.sandbox.launcher import Launcher
from workers.sandbox.runner_client import RunnerClient
from workers.services.protocol import CellNeeds, ServiceAccess

CLUSTER_APPLY = "cluster apply"
_READING_STEPS = ("validate", "plan", "converged")


@dataclass
class ClusterLease:
    """One cell's use of a cluster. `Lease` describes the methods."""

    cluster: ClusterClient
    experiment: Experiment
    applied: Applied  # the outcome of applying the starting objects
    access: ServiceAccess
    disturbed: bool = False

    async def set_up(self) -> Entry | None:
        applied, held = self.applied, self.experiment.held
        if held and held.objects:  # the cluster was prepared with stand-ins for their secrets
            applied = await self.cluster.apply(held.objects)
        if not self.experiment.objects:
            return None
        return Entry(0, CLUSTER_APPLY, applied.exit_code, applied.output)

    def takes(self, step: Step) -> bool:
        return step.kind == "cluster"

    async def take_step(self, number: int, step: Step) -> Entry:
        started = time.monotonic()
        applied = await self.cluster.apply(step.objects)
        seconds = time.monotonic() - started
        return Entry(number, CLUSTER_APPLY, applied.exit_code, applied.output, seconds, step.expect)

    async def observed(self, entry: Entry) -> Entry:
        return entry


class KubernetesService:
    """Gives each cell a clean cluster with its starting objects. `BackingService` describes the methods.

    Cells that only plan share a cluster. If one turns out to write, they all run again, apart.
    """

    memory = 350 * MB

    def __init__(self, launcher: Launcher, slots: int) -> None:
        self._pool = ClusterPool(launcher, slots)
        self._writers: set[str] = set()  # digests of experiments that write although they only plan

    def is_wanted(self, experiment: Experiment) -> bool:
        return experiment.cluster

    def releases(self, toolset: Toolset) -> list[Release]:
        return [release for release in (toolset.etcd, toolset.kubernetes) if release]

    def warm(self, needs: CellNeeds) -> None:
        self._pool.warm(self._cluster_need(needs))

    @asynccontextmanager
    async def lease(self, needs: CellNeeds, runner: RunnerClient) -> AsyncIterator[ClusterLease]:
        need, ticket = self._cluster_need(needs), secrets.token_hex(16)
        with self._pool.using(need) as pooled:
            cluster = pooled.client
            try:
                await runner.started()
                applied = await cluster.prepared()
                kubeconfig = await cluster.admit(runner.sandbox.name, ticket)
                access = ServiceAccess([API_PORT], ticket, files={KUBECONFIG: kubeconfig.encode()})
                lease = ClusterLease(cluster, needs.experiment, applied, access)
                yield lease
            finally:
                dismissal = cluster.dismiss(runner.sandbox.name)
            was_written = await dismissal
            if was_written and not need.writes:
                pooled.joinable = False
                lease.disturbed = True
                self._writers.add(needs.experiment.digest)

    def _cluster_need(self, needs: CellNeeds) -> ClusterNeed:
        experiment, etcd, kubernetes = needs.experiment, needs.toolset.etcd, needs.toolset.kubernetes
        if not etcd or not kubernetes:
            raise Fault("a cell that needs a cluster was given no release of Kubernetes or etcd")
        programs = ClusterPrograms(needs.folders[etcd], needs.folders[kubernetes], kubernetes.numbers[1])
        plain = needs.mode == Mode.PLAIN
        only_reads = all(step.kind in _READING_STEPS for step in experiment.steps)
        writes = plain or not only_reads or experiment.digest in self._writers
        return ClusterNeed(programs, experiment, writes, plain)
