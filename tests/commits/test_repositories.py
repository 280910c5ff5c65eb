"""What is read from real git repositories."""

import http.server
import threading
from dataclasses import replace
from functools import partial
from itertools import pairwise

import pytest

from bisect_service.cli.progress import Progress
from bisect_service.cli.source_option import with_repositories
from bisect_service.commits.compiled import content_digest
from bisect_service.commits.suspects import Clues, guess
from bisect_service.domain.errors import Fault, InputError
from tests.toy_history import PROVIDER, History, ToyHistory
from workers.source.chains import compiled_blobs, list_chain
from workers.source.repositories import open_repository
from workers.source.repository import Repository
from workers.toolchains.cache import Toolchains

NO_CLUES = Clues([], [], set())
EMBEDDING = 'package a\n\n//go:embed "two words.txt" all:static *.json\nvar files embed.FS\n'
SETTINGS = """
[clone]
  defaultRemoteName = upstream
[color]
  ui = always
[core]
  abbrev = 5
  quotePath = true
[diff]
  relative = true
  renames = copies
  noprefix = true
[fetch]
  pruneTags = true
[format]
  pretty = oneline
[grep]
  lineNumber = true
  column = true
  patternType = fixed
[i18n]
  logOutputEncoding = UTF-16
[log]
  showSignature = true
  decorate = full
[safe]
  bareRepository = explicit
[submodule]
  recurse = true
"""


@pytest.fixture
def history(tmp_path):
    history = History(tmp_path / "repository")
    history.begin("1.0.0")
    return history


@pytest.fixture(scope="module")
def toy(tmp_path_factory):
    return ToyHistory(tmp_path_factory.mktemp("toy") / "repository")


@pytest.fixture(scope="module")
def embedding(tmp_path_factory):
    """Each commit's subject says whether it changes what is compiled."""
    history = History(tmp_path_factory.mktemp("embedding") / "repository")
    history.begin("1.0.0")
    files = ("a[1]/x.json", "a[1]/two words.txt", "a[1]/static/deep/é\n.css", "docs/x.json")
    for subject, changes in [
        ("same: files that nothing embeds yet", dict.fromkeys(files, "1")),
        ("new: embeds them", {"a[1]/a.go": EMBEDDING}),
        *((f"new: embedded {number}", {path: "2"}) for number, path in enumerate(files[:3])),
        ("same: docs é", {"docs/x.json": "2", "docs/a.md": "//go:embed *"}),
        ("same: tests", {"a_test.go": EMBEDDING, "testdata/a.go": "", "_tools/a.go": ""}),
        ("new: an odd path", {'b/-"é\t:.go': "package b"}),
        ("new: a move", {'b/-"é\t:.go': None, "b/b.go": "package b"}),
        ("new: embeds no more", {"a[1]/a.go": "package a"}),
        ("same: no longer embedded", {"a[1]/x.json": "3"}),
        ("same: empty", {}),
    ]:
        history.commit(subject, changes)
    history.git("tag", "-am", "An annotated tag", "v2.0.0")
    return history


async def chain_of(folder, older="1.0.0", newer="2.0.0", clues=NO_CLUES):
    return await list_chain(Repository(folder), older, newer, clues)


def ids(chain):
    return [commit.id for commit in chain.commits]


async def test_a_commit_has_new_content_only_if_it_changes_what_is_compiled(embedding):
    commits = (await chain_of(embedding.folder)).commits
    assert len(commits) == 13
    for parent, commit in pairwise(commits):
        assert (commit.content != parent.content) == commit.subject.startswith("new"), commit.subject
    # A build is given the files that its key was made of.
    for commit in commits[2::4]:
        assert content_digest(await compiled_blobs(Repository(embedding.folder), commit.id)) == commit.content
    assert commits[8].files == ('b/-"é\t:.go',)


@pytest.mark.parametrize("kind", ["subfolder", "worktree", "bare", "settings", "attributes", "hook"])
async def test_a_repository_reads_the_same_however_it_is_set_up(embedding, tmp_path, monkeypatch, kind):
    expected, folder = await chain_of(embedding.folder), tmp_path / "a clone"
    embedding.git("clone", "-q", *(["--bare"] if kind == "bare" else []), ".", folder)
    if kind == "worktree":
        embedding.git("-C", folder, "worktree", "add", "-q", folder := tmp_path / "other", "v1.0.0")
    if kind == "attributes":
        (folder / ".gitattributes").write_text("*.go -diff\n")
    if kind == "settings":
        (tmp_path / "settings").write_text(SETTINGS)
        monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "settings"))
    if kind == "hook":
        monkeypatch.setenv("GIT_DIR", str(tmp_path / "another"))
        monkeypatch.setenv("GIT_LITERAL_PATHSPECS", "1")
    assert await chain_of(folder / "docs" if kind in ("subfolder", "settings") else folder) == expected


async def test_a_chain_goes_by_first_parents_and_a_merge_has_all_its_branch_changed(toy):
    before = toy.snapshot()
    chain = await chain_of(toy.folder, "3.1.0", "3.4.1")
    assert (len(chain.commits), chain.fork, chain.commits[2].id) == (4, 0, toy.merged)
    assert chain.commits[2].files == ("framework.go", "release.go", "docs/shuffle.md")
    assert toy.broke in ids(await chain_of(toy.folder, *chain.commits[2].parents))
    assert await Repository(toy.folder).first_release_with(toy.broke) == "3.4.1"
    assert toy.snapshot() == before


async def test_a_chain_from_a_release_branch_goes_back_to_where_that_began(history):
    fork, newer = history.git("rev-parse", "HEAD"), history.commit("New", {"a.go": "1"}, tag="2.0.0")
    history.branch("release", fork)
    fix, older = history.commit("Fix", {"b.go": "1"}), history.commit("Release", tag="v1.0.1")
    chain = await chain_of(history.folder, "1.0.1")
    assert (ids(chain), chain.fork) == ([older, fix, fork, newer], 2)
    assert [chain.changed_at(position).id for position in (1, 2, 3)] == [older, fix, newer]


async def test_a_release_branch_that_was_merged_back_is_not_taken_for_a_branch_of_its_own(history):
    main = history.commit("New", {"a.go": "1"})
    history.branch("release", "v1.0.0")
    older = history.commit("Fix", {"b.go": "1"}, tag="v1.0.1")
    merge = history.merge("Merge the release", "release")
    newer = history.commit("Later", {"a.go": "2"}, tag="v2.0.0")
    chain = await chain_of(history.folder, "1.0.1")
    assert (ids(chain), chain.fork) == ([older, merge, newer], 0)
    assert (chain.commits[1].parents, chain.commits[1].files) == ((older, main), ("a.go",))


async def test_subjects_come_as_they_were_written(history):
    subjects = ["", "%H %n \x1b[31m<b>`é`", ":100644 100644", "x" * 400]
    for subject in subjects:
        history.commit(subject)
    chain = await chain_of(history.folder, newer=None)
    assert [commit.subject for commit in chain.commits[1:]] == [*subjects[:3], "x" * 297 + "..."]


async def test_the_default_branch_is_not_the_one_that_is_checked_out(history, tmp_path):
    head = history.commit("On main")
    history.git("clone", "-q", ".", tmp_path / "clone")
    history.git("-C", tmp_path / "clone", "commit", "--allow-empty", "-m", "Not pushed")
    history.branch("mine")
    history.commit("Mine")
    for folder in (history.folder, tmp_path / "clone"):
        assert await Repository(folder).default_branch() == ("main", head)


async def test_a_missing_tag_and_a_shallow_clone_are_told_with_their_cures(toy, tmp_path):
    assert "no tag v9.0.0. `git fetch --tags`" in (await chain_of(toy.folder, "3.1.0", "9.0.0")).problem
    toy.git("clone", "-q", "--depth=1", toy.folder.as_uri(), tmp_path / "shallow")
    toy.git("-C", tmp_path / "shallow", "fetch", "-q", "--depth=1", "origin", "tag", "v3.1.0")
    assert "shallow" in (await chain_of(tmp_path / "shallow", "3.1.0", "3.6.1")).problem


async def test_suspects_come_from_the_stack_the_resource_and_the_changelog(history):
    history.commit("Unrelated", {"other/a.go": "1"})
    history.commit("Docs of random_pet", {"docs/pet.md": "1"})
    resource = history.commit("Tidy", {"provider/resource_pet.go": "1"})
    noted = history.commit("Tidy (#4)", {"other/a.go": "2", ".changelog/4.txt": "A crash in random_pet"})
    in_stack = history.commit("Tidy", {"morph/morph.go": "1"}, tag="v2.0.0")
    crash = (
        "panic: nil map\n\ngoroutine 1:\nmorph.Value(0x1)\n\t/src/provider-random/morph/morph.go:12 +0x1\n"
    )
    chain = await chain_of(history.folder, clues=Clues.of(crash, 'resource "random_pet" "a" {}'))
    assert [suspect.commit for suspect in chain.suspects] == [in_stack, noted, resource]
    assert chain.suspects[0].why == "it changes morph/morph.go, which is in the crash's stack"


@pytest.mark.parametrize(
    ("notes", "second"),
    [
        ("Fix a crash of random_pet with PetName", "its notes name PetName, as the failure does"),
        ("Fix a crash of random_pet", "that file is code of random_pet"),
    ],
)
def test_a_guess_gives_its_two_strongest_reasons_and_names_a_file_once(notes, second):
    clues = Clues(["/src/provider/pet.go"], ["random_pet"], {"PetName"})
    why = guess(clues, "Tidy", ["provider/pet.go"], notes).why
    assert why == f"it changes provider/pet.go, which is in the crash's stack; {second}"


@pytest.fixture
def served(history, monkeypatch):
    """The history's address on loopback, where git must sign in."""

    class Handler(http.server.SimpleHTTPRequestHandler):
        def do_GET(self):
            if self.headers["Authorization"] == "Basic bWU6aHVudGVyPTI=":  # me:hunter=2
                return super().do_GET()
            self.send_response(401)
            self.send_header("WWW-Authenticate", "Basic")
            return self.end_headers()

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", "/dev/null")
    history.git("update-server-info")
    with http.server.HTTPServer(("127.0.0.1", 0), partial(Handler, directory=history.folder)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield f"http://me:hunter=2@127.0.0.1:{server.server_port}/.git"
        server.shutdown()


async def test_an_address_is_cloned_and_kept_up_to_date_without_its_password(
    history, served, settings, tmp_path
):
    shown = []
    toolchains = Toolchains(replace(settings, cache=tmp_path / "cache"), shown.extend)
    async with open_repository(served, toolchains, fetch=True) as repository:
        assert await repository.commit_at("1.0.0")
    head = history.commit("Later", tag="v2.0.0")
    history.git("update-server-info")
    async with open_repository(served, toolchains, fetch=True) as repository:
        assert await repository.default_branch() == ("main", head)
        assert await repository.commit_at("2.0.0") == head
    with pytest.raises(Fault) as refused:
        async with open_repository(served + "/missing", toolchains, fetch=True):
            pass
    stored = [path.read_bytes() for path in (tmp_path / "cache").rglob("*") if path.is_file()]
    assert shown and "hunter" not in f"{shown} {refused.value} {stored}"


async def test_a_clone_is_read_whatever_the_users_settings(embedding, settings, tmp_path, monkeypatch):
    expected = await chain_of(embedding.folder, newer=None)
    (tmp_path / "settings").write_text(SETTINGS)
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "settings"))
    toolchains = Toolchains(replace(settings, cache=tmp_path / "cache"))
    for _ in ("cloned", "fetched"):
        async with open_repository(embedding.folder.as_uri(), toolchains, fetch=True) as repository:
            assert await list_chain(repository, "1.0.0", None, NO_CLUES) == expected


@pytest.mark.parametrize(
    ("go_mod", "expected"),
    [
        ("module github.com/a-fork/terraform-provider-random/v3\n", PROVIDER),
        ('// Its name\nmodule "github.com/hashicorp/terraform"\n', "terraform"),
        ("module github.com/opentofu/opentofu\n", "this repro uses only terraform, hashicorp/random"),
        ("module example.com/terraform-provider-aws\n", "this repro uses only"),
        (None, "has no go.mod at its top"),
    ],
)
async def test_go_mod_says_what_a_repository_is_of(history, settings, go_mod, expected):
    history.commit("Rename", {"go.mod": go_mod})
    place, components = str(history.folder), ["terraform", PROVIDER]
    finding = with_repositories(settings, [place], components, Progress(as_lines=True))
    if expected in components:
        assert (await finding).repositories == {expected: place}
    else:
        with pytest.raises(InputError, match=expected):
            await finding


@pytest.mark.parametrize(("name", "said"), [("", "cannot be read"), ("missing", "neither a folder nor")])
async def test_a_place_that_is_no_repository_is_refused(settings, tmp_path, name, said):
    with pytest.raises(InputError, match=said):
        await with_repositories(settings, [str(tmp_path / name)], [PROVIDER], Progress(as_lines=True))
