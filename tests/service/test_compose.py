"""docker-compose.yml itself, on substitutes for its base images."""

import os
import secrets
import subprocess
from pathlib import Path

import docker
import pytest

from bench import services
from tests.service import base_images
from tests.service.conftest import call, eventually

ROOT = Path(__file__).parents[2]
SIGNING_KEYS = ROOT / "workers/toolchains/official/keys/opentofu.asc"


@pytest.fixture
def compose(machine_settings, docker_answers, tmp_path):
    if not docker_answers:
        pytest.skip("no Docker engine answers")
    program = (
        services.install(machine_settings, ["docker-compose"], tmp_path / "compose") / "bin/docker-compose"
    )
    images = base_images.build_all(machine_settings, tmp_path, ROOT)
    environment = os.environ | images
    environment |= {
        "COMPOSE_PROJECT_NAME": f"tfbisect-test-{secrets.token_hex(4)}",
        "TFBISECT_IMAGE": f"tfbisect:test-{secrets.token_hex(4)}",
        "TFBISECT_SIGNING_KEYS": str(SIGNING_KEYS),
        "no_proxy": os.environ.get("no_proxy") or "inside.invalid",
        "DOCKER_BUILDKIT": "0",
        "TFBISECT_LISTEN": f"127.0.0.1:{services.free_port()}",
        # The workers write there as root, which would spoil another user's own.
        "TFBISECT_HOST_CACHE": str(machine_settings.cache / ("compose" if os.geteuid() else "")),
    }

    def run(*arguments):
        ran = subprocess.run([program, *arguments], cwd=ROOT, env=environment, capture_output=True, text=True)
        assert ran.returncode == 0, (
            ran.stdout[-3000:] + ran.stderr[-3000:] + (run("logs") if arguments[0] == "up" else "")
        )
        return ran.stdout

    run.environment = environment
    yield run
    run("down", "--volumes")
    subprocess.run(["docker", "rmi", environment["TFBISECT_IMAGE"], *set(images.values())], check=True)


def test_the_stack_answers_with_two_workers(compose, site):
    bisect = ("bisect", "example:random-shuffle-zero-results", "--axis", "provider", "--exhaustive")
    matrix = ("matrix", "example:list-of-dynamic", "--provider", "2.29.0,2.30.0")
    on_aws = ("run", "example:aws-default-tags-null")
    # Containers may have no route to the channel, so the host fetches for them.
    warm = {"cache": compose.environment["TFBISECT_HOST_CACHE"], "sandbox": "docker", "slots": 2}
    site.command("matrix", bisect[1], "--provider", "all", **warm)
    expected = site.command(*bisect, **warm)["summary"]
    site.command(*matrix, **warm)
    site.command(*on_aws, **warm)

    compose("up", "--detach", "--wait", "--scale", "worker=2")
    url = f"http://{compose.environment['TFBISECT_LISTEN']}"
    with pytest.raises(OSError, match="401"):
        call(f"{url}/api/v1/jobs")
    token = compose("exec", "-T", "api", "tfbisect", "token", "create", "test").strip()
    assert site.command(*bisect, "--server", url, token=token)["summary"] == expected
    assert expected.startswith("Regression in hashicorp/random")
    assert [cell["verdict"] for cell in site.command(*matrix, "--server", url, token=token)["cells"]] == [
        "good",
        "bad",
    ]

    ran = site.command(*on_aws, "--server", url, token=token)
    assert ran["verdict"] == "bad" and "sts:GetCallerIdentity" in ran["calls"]

    assert compose("exec", "-T", "worker", "printenv", "TFBISECT_RELEASES", "no_proxy").split() == [
        *os.environ["TFBISECT_RELEASES"].split(),
        compose.environment["no_proxy"],
    ]
    keys = compose("exec", "-T", "worker", "sh", "-c", 'cat "$TFBISECT_SIGNING_KEYS"')
    assert keys == SIGNING_KEYS.read_text()

    # Each worker holds its own folder open. Other processes on this machine may have sandboxes too.
    list_open_files = ("worker", "sh", "-c", "readlink /proc/*/fd/* || true")
    held = "".join(compose("exec", "-T", "--index", index, *list_open_files) for index in "12")

    def owners():
        sandboxes = docker.from_env().api.containers(all=True, filters={"label": "tfbisect.owner"})
        return {owner for each in sandboxes if (owner := each["Labels"]["tfbisect.owner"]) in held}

    assert len(owners()) == 2
    compose("stop", "worker")
    eventually(lambda: not owners(), 10)
