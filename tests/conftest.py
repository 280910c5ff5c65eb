import dataclasses
import os

import pytest

from bisect_service.settings import SANDBOXES, Settings
from bisect_service.store.database import Database


@pytest.fixture(scope="session")
def machine_settings():
    """The user's own cache of binaries, so that they are fetched once, and nothing else of theirs."""
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith("TFBISECT_") and name != "TFBISECT_CACHE":
                patch.delenv(name)
        yield Settings.from_environment()


@pytest.fixture
def settings(machine_settings, tmp_path):
    home = tmp_path / "home"
    return dataclasses.replace(
        machine_settings, home=home, database_url=f"sqlite+aiosqlite:///{home}/tfbisect.db", slots=2
    )


@pytest.fixture(scope="session")
def docker_answers():
    import docker

    try:
        return docker.from_env().ping()
    except docker.errors.DockerException:
        return False


@pytest.fixture(scope="session", params=SANDBOXES)
def sandbox(request, docker_answers):
    if request.param == "docker" and not docker_answers:
        if os.environ.get("CI"):
            pytest.fail("CI needs a Docker engine")
        pytest.skip("no Docker engine answers")
    return request.param


@pytest.fixture
def sandboxed_settings(settings, sandbox):
    return dataclasses.replace(settings, sandbox=sandbox)


@pytest.fixture
async def database(settings):
    async with Database(settings.database_url) as opened:
        yield opened
