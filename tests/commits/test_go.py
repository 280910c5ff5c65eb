"""What go.mod says of a build, and whose fault a failed build is."""

import pytest

from bisect_service.commits.go_module import oldest_go
from workers.source.go import DoesNotBuild, failure_of


@pytest.mark.parametrize(
    ("line", "expected"),
    [("", (20, 0)), ("go 1.16", (20, 0)), ("go 1.21", (21, 0)), ("go 1.24.2\ntoolchain go1.25.0", (24, 2))],
)
def test_the_oldest_go_that_builds_a_module(line, expected):
    assert oldest_go(f"module a\n\n{line}\n") == expected


@pytest.mark.parametrize(
    ("status", "output", "is_the_commits_own"),
    [
        (1, "# a\n./a.go:3:1: undefined: b\n", True),
        (1, "a: /go/pkg/tool/compile: signal: killed\n", False),
        (1, "write /mnt/output/a.a: no space left on device\n", False),
        (2, "fatal error: runtime: out of memory\n", False),
        (137, "", False),
    ],
)
def test_only_the_commits_own_failure_is_kept(status, output, is_the_commits_own):
    failure = failure_of(status, output)
    assert isinstance(failure, DoesNotBuild) == is_the_commits_own
    assert str(failure) and "#" not in str(failure)
