from dataclasses import replace

import pytest
import pytest_asyncio

from tests.workers.lab import open_lab


@pytest.fixture(scope="module")
def lab_settings(machine_settings, sandbox):
    return replace(machine_settings, sandbox=sandbox, slots=2)


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def lab(lab_settings):
    """One runner for a whole file, so each test also follows whatever the last one left."""
    async with open_lab(lab_settings) as lab:
        yield lab


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def default_lab(machine_settings):
    """For slow tests of what lies above the back ends."""
    async with open_lab(replace(machine_settings, slots=2)) as lab:
        yield lab
