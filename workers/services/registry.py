"""The list of backing services."""

from workers.aws.service import AwsService
from workers.kubernetes.service import KubernetesService
from workers.sandbox.launcher import Launcher
from workers.services.protocol import BackingService


def backing_services(launcher: Launcher, slots: int) -> list[BackingService]:
    """Makes one of each service, for a runner that has at most `slots` cells under way."""
    return [KubernetesService(launcher, slots), AwsService(launcher, slots)]
