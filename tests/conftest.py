import asyncio
import dataclasses
import os
import shutil
from pathlib import Path

import pytest

from bench import services
from bisect_service.jobs.follow import JobEvents
from bisect_service.settings import SANDBOXES, Settings
from bisect_service.store.database import Database
from bisect_service.web.app import create_app
from bisect_service.web.context import Service
from tests.scripted import ScriptedServices
from tests.toy_history import cache_for_builds

ENGINES = ("sqlite", "postgresql")
# A test that uses one of these fixtures, or has the mark `real`, runs downloaded binaries.
REAL_FIXTURES = {
    *("program", "site", "sandbox", "docker_answers", "lab", "default_lab"),
    *("recorder", "real", "postgresql", "redis", "build_cache"),
}


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="only the tests that need no real binaries")
    parser.addoption(
        "--whole", action="store_true", help="bisect every example whole, which takes up to a minute each"
    )


def pytest_configure(config):
    config.addinivalue_line("markers", "engines(*names): the database engines to run on, in place of both")
    config.addinivalue_line("markers", "real: needs downloaded binaries, so --quick leaves it out")


def pytest_collection_modifyitems(config, items):
    # The slowest files go first, so that neither process is left alone with one at the end.
    items.sort(key=lambda item: item.path.name not in ("test_compose.py", "test_examples.py"))
    if config.getoption("quick"):
        config.hook.pytest_deselected(items=[item for item in items if needs_real_binaries(item)])
        items[:] = [item for item in items if not needs_real_binaries(item)]


def needs_real_binaries(item):
    parameters = item.callspec.params if hasattr(item, "callspec") else {}
    return (
        item.get_closest_marker("real") is not None
        or parameters.get("engine") == "postgresql"
        or not REAL_FIXTURES.isdisjoint(item.fixturenames)
    )


def pytest_generate_tests(metafunc):
    if "engine" in metafunc.fixturenames:
        chosen = metafunc.definition.get_closest_marker("engines")
        metafunc.parametrize("engine", chosen.args if chosen else ENGINES)


@pytest.fixture(scope="session", autouse=True)
def machine_settings():
    """The user's own cache of binaries, so that they are fetched once, and nothing else of theirs.

    Release lists are those of releases.txt, also in the commands and containers that a test starts.
    The source is the channel alone, so a provider that it lacks sends no test to a real registry.
    """
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith("TFBISECT_") and name != "TFBISECT_CACHE":
                patch.delenv(name)
        patch.setenv("TFBISECT_RELEASES", Path(__file__).with_name("releases.txt").read_text())
        patch.setenv("TFBISECT_SOURCE", "conda-forge")
        patch.setenv("GOPROXY", "off")
        yield Settings.from_environment()


@pytest.fixture
def settings(machine_settings, tmp_path, request):
    """On SQLite, unless the test asks for `database` or `engine`."""
    home = tmp_path / "home"
    url = f"sqlite+aiosqlite:///{home}/tfbisect.db"
    if "engine" in request.fixturenames and request.getfixturevalue("engine") == "postgresql":
        url = request.getfixturevalue("postgresql_url")
    return dataclasses.replace(machine_settings, home=home, database_url=url, slots=2)


@pytest.fixture(scope="session")
def postgresql(machine_settings):
    with services.postgresql(machine_settings, durable=False) as server:
        yield server


@pytest.fixture
def postgresql_url(postgresql):
    with postgresql.database() as url:
        yield url


@pytest.fixture(scope="session")
def redis(machine_settings):
    with services.redis(machine_settings) as server:
        yield server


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


@pytest.fixture(scope="session")
def cache_with_go(machine_settings, tmp_path_factory):
    folder = tmp_path_factory.mktemp("cache")
    asyncio.run(cache_for_builds(machine_settings, folder))
    yield folder
    shutil.rmtree(folder)


@pytest.fixture
def build_cache(cache_with_go):
    """A cache with no build in it. What Go compiled for earlier tests stays, since that takes the time."""
    for build in cache_with_go.glob("tools/*-build-*"):
        shutil.rmtree(build)
    return cache_with_go


@pytest.fixture
async def database(settings, engine):
    async with Database(settings.database_url) as opened:
        yield opened


@pytest.fixture
async def service(database):
    return Service(database, JobEvents(), wake=lambda: None, releases=ScriptedServices().releases)


@pytest.fixture
async def client(aiohttp_client, service):
    return await aiohttp_client(create_app(service))
