"""What a maintainer scripts today: the same binaries, run directly, one after another, with a real init.

It runs only this project's own repros, which is why it may do without a sandbox.
"""

import json
import os
import socket
import ssl
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.request import Request, urlopen

from bisect_service.domain.experiment import KUBECONFIG, KubeObject, Release, Toolset
from bisect_service.outcome.text import flatten
from bisect_service.repro.model import Repro

_TOKEN = "baseline"


def halving(releases: int, reported: int, run: Callable[[int], bool]) -> int:
    """Halves on each side of the reported release, and returns the number of runs. `run` is true if bad."""
    runs = 0

    def is_bad(index: int) -> bool:
        nonlocal runs
        runs += 1
        return run(index)

    assert is_bad(reported)
    for end in (0, releases - 1):
        bad, beyond = reported, end
        if not is_bad(end):
            while abs(bad - beyond) > 1:
                middle = (bad + beyond) // 2
                bad, beyond = (middle, beyond) if is_bad(middle) else (bad, middle)
    return runs


@dataclass(frozen=True)
class Script:
    repro: Repro
    reported: Toolset
    line: Sequence[Release]  # of the provider under test
    folders: Mapping[Release, Path]
    openssl: Path

    def bisect(self) -> int:
        """Serial halving on each side of the reported release, with a new API server for each run."""

        def is_bad(index: int) -> bool:
            with self._cluster() as server:
                return self._is_bad(self.line[index], server)

        return halving(len(self.line), self.line.index(self.reported.providers[0]), is_bad)

    def matrix(self) -> int:
        """A plain loop on one shared API server."""
        with self._cluster() as server:
            return len([self._is_bad(release, server) for release in self.line])

    def _is_bad(self, provider: Release, server: str | None) -> bool:
        toolset = self.reported.with_release(provider)
        with tempfile.TemporaryDirectory() as scratch:
            work, mirror = Path(scratch, "work"), Path(scratch, "mirror")
            _write(work, {**self.repro.experiment.files, KUBECONFIG: _kubeconfig(server or "")})
            for release in toolset.providers:
                link = mirror / "registry.terraform.io" / release.product / release.version / "linux_amd64"
                link.parent.mkdir(parents=True)
                link.symlink_to(self.folders[release])
            config = Path(scratch, "cli.tfrc")
            config.write_text(
                f'provider_installation {{\n  filesystem_mirror {{\n    path = "{mirror}"\n  }}\n}}\n'
            )
            env = {
                "PATH": os.defpath,
                "HOME": scratch,
                "CHECKPOINT_DISABLE": "1",
                "TF_CLI_CONFIG_FILE": str(config),
            }

            def terraform(*arguments: str) -> subprocess.CompletedProcess[str]:
                command = [str(self.folders[toolset.terraform] / "terraform"), *arguments, "-no-color"]
                return subprocess.run(command, cwd=work, env=env, capture_output=True, text=True)

            ran = terraform("init")
            for step in self.repro.experiment.steps:
                if ran.returncode:
                    break
                if step.kind == "cluster":
                    _apply(server or "", step.objects)
                else:
                    variables = [f"-var={name}={value}" for name, value in step.vars.items()]
                    ran = terraform(step.kind, *variables, *["-auto-approve"] * (step.kind == "apply"))
            return self.repro.symptom[0].text in flatten(ran.stdout + ran.stderr)

    def _cluster(self) -> Any:
        return self._booted() if self.repro.experiment.cluster else nullcontext()

    @contextmanager
    def _booted(self) -> Iterator[str]:
        assert self.reported.etcd and self.reported.kubernetes
        client, peer, port = _free_ports(3)
        with ExitStack() as stack:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            (folder / "tokens").write_text(f"{_TOKEN},admin,admin,system:masters\n")
            subprocess.run([self.openssl, "genrsa", "-out", folder / "key"], check=True, capture_output=True)
            etcd = f"""--listen-client-urls=http://127.0.0.1:{client} --listen-peer-urls=http://127.0.0.1:{peer}
                --advertise-client-urls=http://127.0.0.1:{client} --unsafe-no-fsync"""
            api_server = f"""--etcd-servers=http://127.0.0.1:{client} --bind-address=127.0.0.1
                --secure-port={port} --cert-dir=. --token-auth-file=tokens --service-account-key-file=key
                --service-account-signing-key-file=key --service-account-issuer=https://kubernetes.default.svc
                --advertise-address=127.0.0.1 --endpoint-reconciler-type=none
                --disable-admission-plugins=ServiceAccount --service-cluster-ip-range=10.0.0.0/24"""
            for program, flags in (
                (self.folders[self.reported.etcd] / "etcd", etcd),
                (self.folders[self.reported.kubernetes] / "kube-apiserver", api_server),
            ):
                process = subprocess.Popen(
                    [program, *flags.split()],
                    cwd=folder,
                    stdout=subprocess.DEVNULL,
                    stderr=subprocess.DEVNULL,
                )
                stack.callback(process.wait)
                stack.callback(process.kill)
            server = f"https://127.0.0.1:{port}"
            _wait_for(f"{server}/readyz", "ok")
            _wait_for(f"{server}/api/v1/namespaces/default", "default")
            _apply(server, self.repro.experiment.objects)
            yield server


def _write(folder: Path, files: Mapping[str, bytes]) -> None:
    for path, content in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(content)


def _free_ports(count: int) -> list[int]:
    with ExitStack() as stack:
        return [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)
        ]


def _kubeconfig(server: str) -> bytes:
    config = {
        "current-context": "a",
        "clusters": [{"name": "a", "cluster": {"server": server, "insecure-skip-tls-verify": True}}],
        "users": [{"name": "a", "user": {"token": _TOKEN}}],
        "contexts": [{"name": "a", "context": {"cluster": "a", "user": "a"}}],
    }
    return json.dumps(config).encode()


def _call(url: str, body: KubeObject | None = None) -> str:
    headers = {"Authorization": f"Bearer {_TOKEN}", "Content-Type": "application/apply-patch+yaml"}
    request = Request(
        url, json.dumps(body).encode() if body else None, headers, method="PATCH" if body else "GET"
    )
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE  # our own server, just started
    with urlopen(request, context=context) as response:
        return str(response.read().decode())


def _wait_for(url: str, text: str) -> None:
    for _ in range(1200):
        try:
            if text in _call(url):
                return
        except OSError:
            pass
        time.sleep(0.05)
    raise TimeoutError(url)


def _apply(server: str, objects: Sequence[KubeObject]) -> None:
    """Enough for the benchmark's repros: CRDs, and custom objects whose plural adds an s."""
    for thing in objects:
        metadata = thing["metadata"]
        scope = f"namespaces/{metadata['namespace']}/" if "namespace" in metadata else ""
        url = f"{server}/apis/{thing['apiVersion']}/{scope}{thing['kind'].lower()}s/{metadata['name']}"
        _call(f"{url}?fieldManager=script&force=true", thing)
        if thing["kind"] == "CustomResourceDefinition":
            _wait_for(url, '"type":"Established","status":"True"')
