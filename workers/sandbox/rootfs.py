"""The root filesystem of every sandbox, made of local files."""

import subprocess
import tempfile
from pathlib import Path

from bisect_service.domain.errors import Fault, NoSandbox
from bisect_service.domain.experiment import digest_of
from workers import agent
from workers.agent.protocol import AGENT, BUILD_FOLDERS, HOME, HOSTNAME, LINK, NOBODY, RUNTIME, SCRATCH, TOOLS
from workers.platform import PLATFORM

LOADER = Path(PLATFORM.loader)
LIBRARIES = (
    *("libc.so.6", "libm.so.6", "libdl.so.2", "libpthread.so.0", "librt.so.1", "libutil.so.1"),
    *("libresolv.so.2", "libnss_files.so.2", "libnss_dns.so.2"),
)
MOUNT_POINTS = ("/proc", "/dev", SCRATCH, RUNTIME, TOOLS, LINK, *BUILD_FOLDERS)
LINKS = {"/bin/sh": "bash", "/usr/bin": "/bin", "/var/tmp": SCRATCH}
TEXTS = {
    "/etc/passwd": f"root:x:0:0::/:/bin/sh\nnobody:x:{NOBODY}:{NOBODY}::{HOME}:/bin/sh\n",
    "/etc/group": f"root:x:0:\nnobody:x:{NOBODY}:\n",
    "/etc/hosts": f"127.0.0.1 localhost {HOSTNAME}\n",
    "/etc/nsswitch.conf": "hosts: files\n",
}


def ensure_root(folder: Path, runtime: Path) -> Path:
    """Builds the root filesystem in `folder` unless it is there, and returns its path.

    It is named for its contents. This blocks.
    """
    package = Path(agent.__file__).parent
    copies = _glibc()
    for source in package.rglob("*.py"):
        copies[f"{AGENT}/workers/agent/{source.relative_to(package)}"] = source
    files = {path: source.read_bytes() for path, source in copies.items()}
    files |= {path: text.encode() for path, text in TEXTS.items()}
    root = folder / f"root-{digest_of([files, LINKS, MOUNT_POINTS, runtime.name])[:16]}"
    if not root.exists():
        with tempfile.TemporaryDirectory(dir=folder, prefix="building-") as staging:
            _build(Path(staging, "root"), files, runtime)
            try:
                Path(staging, "root").rename(root)
            except OSError:
                if not root.exists():  # else another process was first
                    raise
    return root


def _build(root: Path, files: dict[str, bytes], runtime: Path) -> None:
    def place(path: str) -> Path:
        inside = root / path.lstrip("/")
        inside.parent.mkdir(parents=True, exist_ok=True)
        return inside

    for path in MOUNT_POINTS:
        place(path).mkdir()
    for path, content in files.items():
        place(path).write_bytes(content)
    compile_agent = [f"{runtime}/bin/python3", "-IB", "-m", "compileall", "-q", "-d", AGENT, f"{root}{AGENT}"]
    compiled = subprocess.run([*compile_agent, "--invalidation-mode=unchecked-hash"], capture_output=True)
    if compiled.returncode:
        raise Fault(f"the sandbox's Python does not run: {compiled.stderr.decode(errors='replace')}")
    for inside in (root, *root.rglob("*")):
        inside.chmod(0o755)  # whatever the umask
    place(SCRATCH).chmod(0o1777)  # Docker gives a tmpfs the mode of the folder that it covers
    programs = {f"/bin/{each.name}": f"{RUNTIME}/bin/{each.name}" for each in (runtime / "bin").iterdir()}
    for path, target in (programs | LINKS).items():
        place(path).symlink_to(target)
        place(path).parent.chmod(0o755)


def _glibc() -> dict[str, Path]:
    """Returns this machine's C library, by the paths where its loader looks. Some releases need it."""
    mapped = [Path(line.split(maxsplit=5)[-1]) for line in Path("/proc/self/maps").read_text().splitlines()]
    folder = next((path.parent for path in mapped if path.name.startswith(("libc.so.6", "libc-2."))), None)
    if folder is None or not LOADER.exists():
        raise NoSandbox(f"cells need {PLATFORM.processor} {PLATFORM.system} with glibc")
    found = [folder / name for name in LIBRARIES if (folder / name).exists()]
    return {str(path): path for path in (LOADER, *found)}
