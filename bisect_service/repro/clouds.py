"""Gives the providers of Google Cloud and Azure made-up credentials in place of the user's own."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from bisect_service.domain.clouds import CLOUDS
from bisect_service.domain.experiment import Step
from bisect_service.repro.hcl.syntax import Entry
from bisect_service.repro.hcl.working_folder import View


def with_made_up_credentials(step: Step, views: Iterable[View]) -> Step:
    """The step with the variables of each cloud that the configuration uses. Its own variables come first."""
    used = {source for view in views for source in view.provider_uses}
    clouds = [cloud for cloud in CLOUDS if used.intersection(cloud.providers)]
    made_up = {name: value for cloud in clouds for name, value in cloud.environment.items()}
    return replace(step, env=made_up | dict(step.env))


def overriding_arguments(views: Iterable[View]) -> Iterator[tuple[str, Entry]]:
    """The arguments of provider blocks that would undo those variables, each after its file's path."""
    for view in views:
        for module, path, block in view.provider_blocks():
            for cloud in CLOUDS:
                if module.source_of(block.name) in cloud.providers:
                    yield from ((path, entry) for entry in block.value.named(*cloud.overriding))
