"""`--git`: finds which component a repository is of, and builds its checked-out commit for `verify`."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from bisect_service.addresses import without_passwords
from bisect_service.cli.progress import Progress
from bisect_service.commits.compiled import content_digest
from bisect_service.commits.go_module import component_of, module_path, provider_type_of
from bisect_service.domain.commits import SHORT_ID
from bisect_service.domain.errors import Fault, InputError
from bisect_service.domain.experiment import COMMIT_SCHEME, Release
from bisect_service.domain.results import Result
from bisect_service.domain.revisions import LOCAL_VERSION
from bisect_service.settings import Settings
from workers.runner import Runner
from workers.source.chains import compiled_blobs
from workers.source.go import DoesNotBuild
from workers.source.repositories import is_address, open_repository
from workers.toolchains.cache import Toolchains


async def with_repositories(
    settings: Settings, places: Collection[str], components: Collection[str], progress: Progress
) -> Settings:
    """The settings, with each of these repositories as that of the one of `components` that it builds."""
    repositories = dict(settings.repositories)
    for place in places:
        _, go_mod = await _head_of(place, Toolchains(settings, progress.fetching))
        name = component_of(go_mod, components)
        if name is None or name not in components:
            raise InputError(
                f"--git {without_passwords(place)} is {module_path(go_mod)}, "
                f"and this repro uses only {', '.join(components)}"
            )
        repositories[name] = place
    return replace(settings, repositories=repositories)


async def build_checked_out(place: str, progress: Progress) -> tuple[Release, Path]:
    """Builds the commit that a repository's HEAD names. Returns it, and its program."""
    settings = Settings.from_environment()
    commit, go_mod = await _head_of(place, Toolchains(settings, progress.fetching))
    # Each repro knows the provider's namespace, and the program's name says only its type.
    name = component_of(go_mod, [f"local/{provider_type_of(go_mod)}"])
    if name is None:
        raise InputError(
            f"--git {without_passwords(place)} is {module_path(go_mod)}: no provider, Terraform or OpenTofu"
        )
    settings = replace(settings, repositories={name: place})
    toolchains = Toolchains(settings, progress.fetching)
    runner = Runner(settings, toolchains)
    try:
        async with open_repository(place, toolchains, fetch=False) as repository:
            content = content_digest(await compiled_blobs(repository, commit))
        release = Release(name, LOCAL_VERSION, content, COMMIT_SCHEME + commit)
        progress.update(Result(phase=f"Building commit {commit[:SHORT_ID]}"))
        return release, await runner.build(release)
    except DoesNotBuild as error:
        raise InputError(f"commit {commit[:SHORT_ID]} does not build: {error}") from error
    finally:
        await runner.close()
        await toolchains.close()


async def _head_of(place: str, toolchains: Toolchains) -> tuple[str, str]:
    """The id of the commit that a repository's HEAD names, and its go.mod."""
    shown = without_passwords(place)
    if not is_address(place) and not Path(place).expanduser().is_dir():
        raise InputError(f"--git {shown} is neither a folder nor an address")
    try:
        async with open_repository(place, toolchains, fetch=True) as repository:
            commit = await repository.checked_out()
            go_mod = await repository.text_of(commit, "go.mod")
    except Fault as fault:
        raise InputError(f"--git {shown} cannot be read: {fault}") from fault
    if not module_path(go_mod):
        raise InputError(
            f"--git {shown} has no go.mod at its top, so it is no provider, Terraform or OpenTofu"
        )
    return commit, go_mod
