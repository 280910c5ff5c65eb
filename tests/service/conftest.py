"""A service made of real processes, with a channel of its own on loopback."""

import asyncio
import json
import os
import subprocess
import sys
import time
from pathlib import Path
from urllib.request import Request, urlopen

import pytest
from sqlalchemy import text

from bisect_service.store.database import Database

PROGRAM = Path(sys.executable).with_name("tfbisect")


def eventually(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "it did not come about"
        time.sleep(0.05)
    return found


def call(url, body=None, token=None):
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    with urlopen(Request(url, body and json.dumps(body).encode(), headers), timeout=30) as response:
        return json.load(response)


def ended(url, token=None, seconds=60):
    def look():
        try:
            job = call(url, token=token)
        except OSError:  # the service or its database is coming back
            return None
        return job if job["state"] not in ("queued", "running") else None

    return eventually(look, seconds)


def expire_leases(url):
    async def write():
        async with Database(url) as database, database.writing() as connection:
            await connection.execute(text("UPDATE tasks SET lease_until = 1 WHERE lease_until IS NOT NULL"))

    asyncio.run(write())


class Site:
    def __init__(self, folder, **settings):
        self.folder, self.settings, self._started = folder, {"home": folder / "home", **settings}, []

    def environment(self, **settings):
        chosen = self.settings | settings
        return os.environ | {f"TFBISECT_{name.upper()}": str(value) for name, value in chosen.items()}

    def start(self, *arguments, **settings):
        """The process, and the last word of its first line."""
        with (self.folder / "log").open("a") as log:
            process = subprocess.Popen(
                [PROGRAM, *arguments],
                env=self.environment(**settings),
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
            )
        self._started.append(process)
        return process, process.stdout.readline().split()[-1]

    def command(self, *arguments, status=0, **settings):
        ran = subprocess.run(
            [PROGRAM, *arguments, "--json"], env=self.environment(**settings), capture_output=True, text=True
        )
        assert ran.returncode == status, ran.stderr
        return json.loads(ran.stdout)

    def stop(self):
        for process in self._started:
            process.terminate()
        for process in self._started:
            process.communicate(timeout=30)
        self._started.clear()


@pytest.fixture
def site(tmp_path, machine_settings):
    made = Site(tmp_path, cache=machine_settings.cache, slots=1)
    yield made
    made.stop()
