"""The pool of warm clusters: chooses a cluster for each cell. The cluster's own agent makes it clean."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from bisect_service.domain.experiment import Experiment
from workers.kubernetes.client import CLUSTER_AGENT, ClusterClient, ClusterPrograms
from workers.sandbox.launcher import Launcher
from workers.services.protocol import MAX_IDLE_SECONDS


@dataclass(frozen=True)
class ClusterNeed:
    """The cluster that a cell must start with."""

    programs: ClusterPrograms
    experiment: Experiment
    writes: bool  # if not, cells of the experiment share one cluster
    plain: bool  # freshly booted, with default settings


class PooledCluster:
    """A cluster, with what it was last prepared for and how many cells are using it."""

    def __init__(self, client: ClusterClient) -> None:
        self.client = client
        self.users = 0
        self.need: ClusterNeed | None = None
        self.joinable = False  # whether another cell with the same need may share it
        self._expiry: asyncio.TimerHandle | None = None

    def prepare(self, need: ClusterNeed) -> None:
        self.need, self.joinable = need, not need.writes
        self.client.prepare(need.programs, need.experiment.objects, writes=need.writes, plain=need.plain)

    def count_users(self, change: int) -> None:
        """Changes the number of users. A cluster that stays without any is stopped."""
        self.users += change
        if self._expiry:
            self._expiry.cancel()
        if not self.users:
            self._expiry = asyncio.get_running_loop().call_later(MAX_IDLE_SECONDS, self.client.sandbox.close)

    def runs(self, programs: ClusterPrograms) -> bool:
        return self.need is not None and self.need.programs == programs

    def has_objects_of(self, need: ClusterNeed) -> bool:
        return self.need is not None and self.need.experiment.objects == need.experiment.objects


class ClusterPool:
    """Up to `size` clusters, for at most as many cells at once."""

    def __init__(self, launcher: Launcher, size: int) -> None:
        self._launcher = launcher
        self._size = size
        self._clusters: list[PooledCluster] = []  # the least recently used first

    def warm(self, need: ClusterNeed) -> None:
        """Starts to prepare a cluster for this need, unless one is prepared or all are in use."""
        ready = any(each.runs(need.programs) and each.has_objects_of(need) for each in self._living())
        if not ready and (cluster := self._vacant(need)):
            cluster.prepare(need)
            cluster.count_users(0)

    @contextmanager
    def using(self, need: ClusterNeed) -> Iterator[PooledCluster]:
        """Sets a cluster aside for one cell. Its preparation may still be under way."""
        cluster = self._take(need)
        try:
            yield cluster
        except BaseException:
            cluster.joinable = False
            raise
        finally:
            cluster.count_users(-1)
            if not cluster.users and not need.plain:
                cluster.client.tidy()

    def _take(self, need: ClusterNeed) -> PooledCluster:
        shared = [each for each in self._living() if each.users and each.joinable and each.need == need]
        cluster = shared[0] if shared else self._vacant(need)
        assert cluster, "more leases than slots"
        if not shared:
            cluster.prepare(need)
        cluster.count_users(+1)
        self._clusters.remove(cluster)
        self._clusters.append(cluster)
        return cluster

    def _vacant(self, need: ClusterNeed) -> PooledCluster | None:
        """Returns the unused cluster that is quickest to prepare.

        A cluster of another release is left running while the pool has room for a new one.
        """
        idle = [cluster for cluster in self._living() if not cluster.users]
        if same_release := [cluster for cluster in idle if cluster.runs(need.programs)]:
            # A plain cell boots its cluster anew, so it spares one that has the right objects.
            if need.plain:
                return min(same_release, key=lambda cluster: cluster.has_objects_of(need))
            return max(same_release, key=lambda cluster: cluster.has_objects_of(need))
        if len(self._clusters) < self._size:
            self._clusters.append(PooledCluster(ClusterClient(self._launcher.start_service(CLUSTER_AGENT))))
            return self._clusters[-1]
        return idle[0] if idle else None

    def _living(self) -> list[PooledCluster]:
        self._clusters = [cluster for cluster in self._clusters if cluster.client.sandbox.alive]
        return self._clusters
