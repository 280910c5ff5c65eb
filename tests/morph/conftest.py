import dataclasses

import pytest_asyncio

from bench.differential.recording import open_recorder


@pytest_asyncio.fixture(scope="package", loop_scope="package")
async def recorder(machine_settings, tmp_path_factory):
    """A real runner, whose clusters stay warm from test to test."""
    settings = dataclasses.replace(machine_settings, sandbox="bubblewrap", slots=2)
    async with open_recorder(settings, tmp_path_factory.mktemp("transcripts")) as opened:
        yield opened
