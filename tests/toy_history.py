"""A small git history of the provider hashicorp/random, whose Go program hands over to a released binary.

`REPRO` fails from 3.4.1 to 3.6.0, so a commit that hands over to `BAD` has the bug, and one that hands over
to `GOOD` has not. `cache_for_builds` gives a cache that holds both.
"""

import hashlib
import os
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

from workers.toolchains.cache import Toolchains

PROVIDER = "hashicorp/random"
GOOD, BAD = "3.1.0", "3.4.1"
# A value for TFBISECT_RELEASES.
RELEASES = f"terraform: 1.5.7\nopentofu: 1.11.5\n{PROVIDER}: {GOOD} {BAD} 3.6.1"
REPRO = {
    "main.tf": 'resource "random_shuffle" "a" {\n  result_count = 0\n  input = ["east", "west"]\n}\n',
    "repro.yaml": f"reported: {{terraform: 1.5.7, providers: {{random: {BAD}}}}}\n"
    "symptom: Provider produced inconsistent result after apply\nsteps: [apply]\n",
}
GO_MOD = "module github.com/example/terraform-provider-random\n\ngo 1.20\n"
# It imports one package, since each is compiled from an empty cache.
MAIN = """package main

import "syscall"

func main() {
	script := "exec /tools/hashicorp-random-" + release + "-*/terraform-provider-random_*"
	panic(syscall.Exec("/bin/sh", []string{"sh", "-c", script}, syscall.Environ()))
}
"""
DOES_NOT_BUILD = {"unfinished.go": "package main\n\nvar unfinished = missing\n"}
BUILDS_AGAIN = {"unfinished.go": None}
# For tests that stop a build. None of them lets it end, so Go's cache never has all these packages.
SLOW_TO_BUILD = {"slow.go": 'package main\n\nimport (\n\t_ "go/types"\n\t_ "net/rpc"\n)\n'}


def handing_over_to(version):
    return {"release.go": f'package main\n\nconst release = "{version}"\n'}


class History:
    """A new repository on the branch main. The same calls always make the same commits."""

    def __init__(self, folder):
        self.folder = Path(folder)
        self.folder.mkdir(parents=True)
        self.git("init", "-q", "-b", "main", "--template=")

    def git(self, *arguments):
        environment = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}
        for role in ("AUTHOR", "COMMITTER"):
            who = {"NAME": "test", "EMAIL": "test@example.com", "DATE": "2024-01-01T00:00:00Z"}
            environment |= {f"GIT_{role}_{name}": value for name, value in who.items()}
        ran = subprocess.run(["git", *arguments], cwd=self.folder, env=environment, capture_output=True)
        assert ran.returncode == 0, ran.stdout + ran.stderr
        return ran.stdout.decode(errors="replace").strip()

    def commit(self, subject, files=None, tag=None):
        """Writes the files, removes those that are None, and returns the new commit's id."""
        for name, text in (files or {}).items():
            path = self.folder / name
            if text is None:
                path.unlink()
            else:
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text(text)
        self.git("add", "--all")
        self.git("commit", "-q", "--allow-empty", "--allow-empty-message", "-m", subject)
        if tag:
            self.git("tag", tag)
        return self.git("rev-parse", "HEAD")

    def begin(self, version=GOOD):
        """Commits a program that builds, as the release that it hands over to."""
        files = {"go.mod": GO_MOD, "main.go": MAIN, **handing_over_to(version)}
        return self.commit(f"Release {version}", files, tag=f"v{version}")

    def branch(self, name, start="HEAD"):
        self.git("checkout", "-q", "-b", name, start)

    def merge(self, subject, branch, into="main"):
        self.git("checkout", "-q", into)
        self.git("merge", "-q", "--no-ff", "-m", subject, branch)
        return self.git("rev-parse", "HEAD")

    def snapshot(self):
        """Every file and folder, those of .git too, with when it last changed and what it holds."""
        return {
            path: (path.lstat().st_mtime_ns, path.is_file() and hashlib.sha256(path.read_bytes()).digest())
            for path in (self.folder, *self.folder.rglob("*"))
        }


class ToyHistory(History):
    """`broke` is inside the merged pull request 12, and `fixed` is the squashed pull request 20.

    Without `fix_is_released` the fix is on main and has no tag, so leave 3.6.1 out of the releases.
    """

    def __init__(self, folder, fix_is_released=True):
        super().__init__(folder)
        self.begin()
        self.commit("Explain shuffles", {"docs/shuffle.md": "It shuffles.\n"})
        self.branch("framework")
        self.broken_build = self.commit("Begin the move to the framework", DOES_NOT_BUILD)
        self.commit("Prepare the move", {**BUILDS_AGAIN, "framework.go": "package main\n"})
        self.broke = self.commit("Move random_shuffle to the framework", handing_over_to(BAD))
        self.commit("Explain the move", {"docs/shuffle.md": "It shuffles, in the framework.\n"})
        self.merged = self.merge("Merge pull request #12 from example/framework", "framework")
        self.commit(f"Release {BAD}", {"CHANGELOG.md": f"## {BAD}\n"}, tag=f"v{BAD}")
        self.commit("Test shuffles", {"main_test.go": "package main\n"})
        fix = {**handing_over_to(GOOD), "docs/shuffle.md": "It may give nothing.\n"}
        self.fixed = self.commit("Allow a result_count of <b>0</b> in `random_shuffle` (#20)", fix)
        notes = {"CHANGELOG.md": "* random_shuffle: allow no results (#20)\n"}
        self.head = self.commit("Note the fix", notes, tag="v3.6.1" if fix_is_released else None)


async def cache_for_builds(settings, folder):
    """Makes a cache with no builds and nothing that Go has compiled, and returns the settings that use it.

    Go, Terraform and the releases are copied from the cache of `settings`, so they are fetched only once.
    """
    toolchains = Toolchains(settings)
    wanted = {"terraform": ("1.5.7",), "opentofu": ("1.11.5",), PROVIDER: (GOOD, BAD, "3.6.1")}
    releases = [
        release
        for product, versions in wanted.items()
        for release in await toolchains.releases(product)
        if release.version in versions
    ]
    unused = shutil.ignore_patterns("test", "testdata", "*_test.go", "api", "cmd", "misc")
    async with toolchains.holding(releases), toolchains.holding_go(20, 0) as go_root:
        for tool in (go_root.parent, *[await toolchains.ensure(release) for release in releases]):
            shutil.copytree(tool, folder / "tools" / tool.name, symlinks=True, ignore=unused)
    await toolchains.runtime()
    await toolchains.bubblewrap()
    await toolchains.close()
    shutil.copytree(settings.cache / "lists", folder / "lists")
    for shared in ("support", "index"):
        (folder / shared).symlink_to(settings.cache / shared)
    return replace(settings, cache=folder)
