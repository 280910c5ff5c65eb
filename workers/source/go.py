"""Go's command lines and settings, and the download of a commit's modules."""

import os
import re
from pathlib import Path

from bisect_service.addresses import without_passwords
from bisect_service.commits.go_module import main_package
from bisect_service.domain.errors import Fault, OperatorsFault
from workers.agent.protocol import BUILD_CACHE, MODULES, OUTPUT, SCRATCH, SOURCE
from workers.source.programs import run_program

PROGRAM = "program"  # in OUTPUT

# Nothing of the user's own Go setup applies, and go.mod cannot ask for another toolchain.
_ALWAYS = {
    "GOENV": "off",
    "GOTOOLCHAIN": "local",
    "CGO_ENABLED": "0",
    "GOSUMDB": "off",
    "GOFLAGS": "-modcacherw",
}
_OF_THE_USERS_NETWORK = (
    *("GOPROXY", "GOPRIVATE", "GONOPROXY", "GOAUTH", "NETRC", "HOME", "PATH", "SSH_AUTH_SOCK"),
    *("HTTPS_PROXY", "HTTP_PROXY", "NO_PROXY", "https_proxy", "http_proxy", "no_proxy"),
    *("SSL_CERT_FILE", "SSL_CERT_DIR"),
)
# Inlining and debugging data take much of a compiler's time, and change nothing that a program does.
_QUICK_BUILD = ("-gcflags=all=-l -dwarf=false", "-ldflags=-s -w", "-buildvcs=false")
_MAX_MESSAGE = 300
_NOT_FETCHED = "its modules could not be fetched"
_NOT_AS_STATED = "a module differs from what go.sum says"
_OF_THE_MACHINE = re.compile(
    "signal: killed|permission denied|no space left on device|disk quota exceeded|out of memory"
    "|cannot allocate memory|resource temporarily unavailable|too many open files|input/output error"
)


class DoesNotBuild(Fault):
    """A commit's own files keep it from being built, so another try would end alike."""


async def download_modules(go_root: Path, source: Path, modules: Path, scratch: Path) -> None:
    """Fetches what go.mod requires into `modules`. Go checks each against go.sum, here and in the build.

    This is the one step with a network. It runs none of the commit's code.
    """
    environment = {name: os.environ[name] for name in _OF_THE_USERS_NETWORK if name in os.environ}
    environment |= _ALWAYS | {
        "GOROOT": str(go_root),
        "GOMODCACHE": str(modules),
        "GOVCS": "public:off,private:git",
        # Or Go would use a go.work in any folder above the cache.
        "GOWORK": str(source / "go.work") if (source / "go.work").exists() else "off",
    }
    environment |= {name: str(scratch / "go") for name in ("GOPATH", "GOCACHE", "XDG_CONFIG_HOME")}
    # Go would add the sums that go.sum lacks, and the build would then trust them.
    sums = (source / "go.sum", source / "go.work.sum")
    stated = {path: path.read_bytes() for path in (source / "go.mod", *sums) if path.exists()}
    # The sandbox reads the modules as another user.
    download: list[str | Path] = ["/bin/sh", "-c", 'umask 022 && exec "$0" mod download', go_root / "bin/go"]
    ran = await run_program(download, environment, source)
    for path in sums:
        path.unlink(missing_ok=True)
    for path, content in stated.items():
        path.write_bytes(content)
        path.chmod(0o644)
    if ran.status:
        message = first_error(without_passwords(ran.errors).replace(f"{source}/", ""))
        if "errors parsing go.mod" in ran.errors:
            raise DoesNotBuild(message)
        # A mismatch is as likely to be the proxy's doing as the commit's, so a later job tries again.
        cause = _NOT_AS_STATED if "checksum mismatch" in ran.errors else _NOT_FETCHED
        raise OperatorsFault(f"{cause}: {message}", in_public=cause)


def build_command(go_root: str, component: str) -> tuple[list[str], dict[str, str]]:
    """The command line and the environment of a build in its sandbox."""
    # The sandbox's user is not the host's, who must be able to remove what it writes. Go makes its work
    # folder private whatever the umask, and a build that is stopped leaves that folder behind.
    opening = f"until chmod 777 {OUTPUT}/go-build*; do sleep 0.05; done >/dev/null 2>&1"
    script = f'{opening} & umask 0 && cd {SOURCE} && exec "$@"'
    build = [
        f"{go_root}/bin/go",
        "build",
        "-buildmode=exe",  # or a library's archive would pass for the program
        *_QUICK_BUILD,
        "-o",
        f"{OUTPUT}/{PROGRAM}",
        main_package(component),
    ]
    folders = {
        "GOROOT": go_root,
        "GOMODCACHE": MODULES,
        "GOCACHE": BUILD_CACHE,
        "GOTMPDIR": OUTPUT,
        "HOME": SCRATCH,
    }
    return ["/bin/sh", "-c", script, "build", *build], _ALWAYS | folders | {"GOPROXY": "off", "GOGC": "400"}


def failure_of(status: int, output: str) -> Fault:
    """What a failed build raises. The machine's own trouble must not be stored as the commit's."""
    if status not in (1, 2) or _OF_THE_MACHINE.search(output):  # any other status is that of a signal
        return Fault(first_error(output) or f"Go ended with the status {status}")
    return DoesNotBuild(first_error(output))


def first_error(output: str) -> str:
    """The start of what Go printed, without the names of packages and its progress."""
    lines = [line.strip() for line in output.split("\n") if not line.startswith(("#", "go: downloading"))]
    return " ".join(lines).strip()[:_MAX_MESSAGE]
