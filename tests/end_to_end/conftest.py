"""The command as a user gets it: a wheel built from a local git URL, run outside the checkout."""

import fcntl
import json
import os
import shutil
import subprocess
import sys
import sysconfig
import venv
from contextlib import contextmanager
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="session")
def program(tmp_path_factory, worker_id):
    """The installed `tfbisect`. The first of pytest-xdist's workers to need it builds it for all."""
    folder = tmp_path_factory.getbasetemp()
    if worker_id != "master":
        folder = folder.parent
    installed = folder / "installed/environment/bin/tfbisect"
    with (folder / "installed.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not installed.exists():
            install(folder / "installed")
    return installed


def install(folder):
    source, environment = folder / "source", folder / "environment"
    shutil.copytree(ROOT, source, ignore=shutil.ignore_patterns(".*", "__pycache__", "tests"))
    for git in ("init -q", "add .", "-c user.name=test -c user.email=test@example.com commit -qm copy"):
        subprocess.run(["git", *git.split()], cwd=source, check=True)
    venv.create(environment)
    pip = [sys.executable, "-m", "pip", "--python", environment / "bin/python"]
    subprocess.run([*pip, "install", "-q", "--no-deps", f"git+file://{source}"], check=True)
    shutil.rmtree(source)
    # Lends the dependencies alone: a folder named in a .pth file does not bring its own .pth files.
    packages = next(environment.glob("lib/*/site-packages"))
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))


class Command:
    """Runs `tfbisect` in a folder, with a home of its own. Keyword arguments are TFBISECT_* settings."""

    def __init__(self, program, folder, cache):
        self.program, self.folder = program, folder
        self.environment = {**os.environ, "TFBISECT_HOME": str(folder / "home"), "TFBISECT_CACHE": str(cache)}

    def start(self, *arguments, errors=subprocess.PIPE, **settings):
        environment = self.environment | {
            f"TFBISECT_{name.upper()}": value for name, value in settings.items()
        }
        pipes = {"stdout": subprocess.PIPE, "stderr": errors}
        return subprocess.Popen(
            [self.program, *arguments], cwd=self.folder, env=environment, text=True, **pipes
        )

    def __call__(self, *arguments, status=0, **settings):
        with self.start(*arguments, **settings) as process:
            try:
                output, errors = process.communicate(timeout=1800)
            finally:
                process.kill()
        assert process.returncode == status, output + errors
        assert "Traceback" not in errors
        return output, errors

    def json(self, *arguments, **keywords):
        return json.loads(self(*arguments, "--json", **keywords)[0])

    def repro(self, files):
        for path, text in files.items():
            (self.folder / "repro" / path).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / "repro" / path).write_bytes(text.encode())
        return "repro"

    @contextmanager
    def serving(self):
        """Runs `serve` and gives its address. The service must end cleanly and log no trouble."""
        # A file, since a pipe that nobody reads would fill up and stall the service.
        log = self.folder / "serve.log"
        with log.open("w") as errors, self.start("serve", "--port", "0", errors=errors) as process:
            try:
                yield process.stdout.readline().split()[-1]
            finally:
                process.terminate()
                process.communicate(timeout=60)
        assert process.returncode == 0
        assert {json.loads(line)["level"] for line in log.read_text().splitlines()} == {"info"}, (
            log.read_text()
        )


@pytest.fixture
def tfbisect(program, tmp_path, machine_settings):
    return Command(program, tmp_path, machine_settings.cache)


@pytest.fixture
def server(tfbisect):
    """The address of a new service that shares the home of `tfbisect`."""
    with tfbisect.serving() as address:
        yield address


@pytest.fixture(scope="module")
def shared_server(program, tmp_path_factory, machine_settings):
    """The address of one service for a whole file, whose sandboxes and clusters stay warm between tests."""
    with Command(program, tmp_path_factory.mktemp("service"), machine_settings.cache).serving() as address:
        yield address
