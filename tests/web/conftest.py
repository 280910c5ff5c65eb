import pytest

from bisect_service.jobs.follow import Doorbell
from bisect_service.web.app import create_app
from bisect_service.web.context import Service
from tests.scripted import Shop


@pytest.fixture
async def service(database):
    return Service(database, Doorbell(), wake=lambda: None, releases=Shop().releases)


@pytest.fixture
async def client(aiohttp_client, service):
    return await aiohttp_client(create_app(service))
