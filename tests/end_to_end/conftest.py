"""The command as a user gets it: a wheel built from a local git URL, run outside the checkout."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="session")
def program(tmp_path_factory):
    folder = tmp_path_factory.mktemp("installed")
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
    return environment / "bin/tfbisect"


class Command:
    def __init__(self, program, folder, cache):
        self.program, self.folder = program, folder
        self.environment = {**os.environ, "TFBISECT_HOME": str(folder / "home"), "TFBISECT_CACHE": str(cache)}

    def start(self, *arguments, **settings):
        environment = self.environment | {
            f"TFBISECT_{name.upper()}": value for name, value in settings.items()
        }
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen(
            [self.program, *arguments], cwd=self.folder, env=environment, text=True, **pipes
        )

    def __call__(self, *arguments, status=0, **settings):
        with self.start(*arguments, **settings) as process:
            try:
                output, errors = process.communicate(timeout=600)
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


@pytest.fixture
def tfbisect(program, tmp_path, machine_settings):
    return Command(program, tmp_path, machine_settings.cache)


@pytest.fixture
def server(tfbisect):
    with tfbisect.start("serve", "--port", "0") as process:
        try:
            yield process.stdout.readline().split()[-1]
        finally:
            process.terminate()
            _, errors = process.communicate(timeout=60)
    assert process.returncode == 0
    assert {json.loads(line)["level"] for line in errors.splitlines()} <= {"info"}, errors
