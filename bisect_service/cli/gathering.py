"""Makes a repro of a root module as it stands, with all that it reaches and what the options say."""

import posixpath
import re
import tempfile
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from bisect_service.cli.remote_modules import Key, RemoteModules, plain_source
from bisect_service.cli.work_tree import WorkTree, tree_path
from bisect_service.domain.errors import InputError, LimitError, Place
from bisect_service.repro.files.accept import Accepted
from bisect_service.repro.files.folder import Entries, accept_entries, named_folder, reading, with_links_read
from bisect_service.repro.files.paths import (
    CONFIG_SUFFIXES,
    LOCK_FILE,
    OPENTOFU_SUFFIXES,
    SPEC_NAMES,
    TEST_SUFFIXES,
    VAR_OPTIONS_FILE,
    folders_of,
    is_within,
    resolve,
    way_to,
)
from bisect_service.repro.files.reaching import reaches
from bisect_service.repro.hcl.calls import ModuleCall, calls_in
from bisect_service.repro.hcl.module import OPENTOFU_REGISTRY, Module
from bisect_service.repro.hcl.syntax import MAX_SOURCE_BYTES, Edit, Node, Source
from bisect_service.repro.hcl.working_folder import is_local_source, variable_values
from bisect_service.repro.load import load_repro, spec_of
from bisect_service.repro.options import ReproOptions, spec_keys, variables_file
from bisect_service.repro.problems import Problems
from bisect_service.repro.spec import FROM_OPTIONS, spec_or_default
from bisect_service.repro.spec_editor import SpecEditor
from bisect_service.repro.text import suggestion
from bisect_service.repro.version_files import VERSION_FILES, chosen_release

MAX_MODULES = 500

REMOTE_MODULES = "tfbisect-modules"  # in the root
_OUTSIDE_VAR_FILES = ".tfbisect-var-files"  # hidden, so that the files in it are private


def gather(path: Path, options: ReproOptions) -> Accepted:
    """Reads the repro that a command names. One InputError names all that is missing from it."""
    with reading(path), tempfile.TemporaryDirectory(prefix="tfbisect-modules-") as scratch:
        return Gathering(named_folder(path), options, Path(scratch)).run().accepted


@dataclass(frozen=True)
class Gathered:
    """A repro, and where on disk it came from."""

    accepted: Accepted
    top: Path
    levels_up: int  # from the named folder to the top
    entries: Entries
    var_files: list[Path]  # those that the options name
    remote: RemoteModules


class Gathering:
    """Reads one root module. `scratch` takes the remote modules that are fetched."""

    def __init__(
        self, folder: Path, options: ReproOptions, scratch: Path, beside: Gathered | None = None
    ) -> None:
        """`beside` is the other side of an upgrade: this one reaches as high, and shares what it fetched."""
        self._tree = tree = WorkTree(folder)
        if beside and beside.levels_up:
            tree.top = tree_path(folder.parents[beside.levels_up - 1])
        self._options = options
        self._var_files: list[Path] = []
        self._problems = Problems()
        names = [name for name in tree.names_in(tree.named) if name.lower().startswith("repro.y")]
        self._spec_files = {
            name: self._content(path) for name in names if (path := tree.take(tree.named, name))
        }
        self._spec = spec_or_default(self._spec_files)
        self._root = resolve(tree.named, self._spec.root) or ""
        self._remote = beside.remote if beside else RemoteModules(scratch, self._is_for_opentofu())
        self._packages: dict[tuple[str, str], str] = {}  # each remote module's folder, by source and version
        self._visited: set[str] = set()
        self._sources: list[tuple[str, Source]] = []  # each after its module's folder, from the root
        self._inputs: dict[str, object] = {}

    def run(self) -> Gathered:
        var_files = self._take_var_files()
        self._take_files_of_spec()
        root_module = self._take_module(self._root, Key(self._tree.on_disk(self._root)))
        self._take_modules_of_tests()
        given = variables_file(self._options, root_module, self._problems)
        if given:
            self._sources.append(("", Source(VAR_OPTIONS_FILE, given)))
        self._take_reached_files()
        self._take_version_files()
        top = self._tree.top
        if given:
            var_files.append(posixpath.join(top, VAR_OPTIONS_FILE))
            self._tree.put(var_files[-1], given)
        self._write_spec(var_files)
        folder = Path("/", top)
        entries = with_links_read(folder, self._tree.entries())
        accepted = accept_entries(folder, entries)
        accepted.notes.extend(self._remote.notes)
        if self._problems:
            with self._problems.noting():
                load_repro(accepted.files)
            self._problems.raise_any()
        levels_up = len(Path(way_to(self._tree.named, top)).parts)
        return Gathered(accepted, folder, levels_up, entries, self._var_files, self._remote)

    def _content(self, path: str) -> bytes:
        with self._tree.on_disk(path).open("rb") as file:
            return file.read(MAX_SOURCE_BYTES + 1)  # whoever parses it refuses one that is too large

    def _is_for_opentofu(self) -> bool:
        """Whether modules are to come from OpenTofu's registry."""
        names = self._tree.names_in(self._root)
        if any(name.endswith(OPENTOFU_SUFFIXES) or name == ".opentofu-version" for name in names):
            return True
        lock_file = self._tree.take(self._root, LOCK_FILE)
        return lock_file is not None and OPENTOFU_REGISTRY.encode() in self._content(lock_file)

    def _parse(self, folder: str, name: str, module_folder: str) -> Source | None:
        """Takes one Terraform or variables file. Loading the repro reports one that cannot be parsed."""
        tree, seen_as = self._tree, posixpath.join(folder, name)
        shown, disk = way_to(seen_as, tree.named), tree.on_disk(seen_as)
        is_taken_link = disk.is_symlink() and tree.is_whole(folder)
        if is_taken_link and not tree.has_git and not is_within(tree_path(disk.resolve()), tree.named):
            return None  # with no work tree to bound them, the folder's own links must stay inside it
        path = tree.take(folder, name)
        if path is None:
            if disk.is_symlink() and not is_taken_link:
                self._problems.add(InputError("this link leads to no file of the work tree", Place(shown)))
            return None
        with suppress(InputError):
            source = Source(shown, self._content(path))
            self._sources.append((way_to(module_folder, self._root), source))
            return source
        return None

    def _take_var_files(self) -> list[str]:
        """Returns the variables files that repro.yaml and the options name, the weakest first."""
        tree = self._tree
        paths = []
        for name in self._spec.var_files:
            path = tree.take(self._root, name.text) or tree.take(tree.named, name.text)
            paths.append(path or posixpath.join(self._root, name.text))  # loading reports a missing one
        for written in self._options.var_files:
            with self._problems.noting():
                paths.append(self._take_var_file(written, len(paths)))
        names = tree.names_in(self._root)
        automatic = [name for name in names if name.startswith("terraform.tfvars") or ".auto.tfvars" in name]
        named = [way_to(path, self._root) for path in paths]
        parsed = (self._parse(self._root, name, self._root) for name in (*automatic, *named))
        self._inputs = variable_values([source for source in parsed if source])
        return paths

    def _take_var_file(self, written: str, number: int) -> str:
        tree = self._tree
        places = [
            tree.on_disk(self._root) / written,
            Path(written).absolute(),
            tree.on_disk(tree.named) / written,
        ]
        file = next((each for each in places if each.exists() and not each.is_dir()), None)
        if file is None:
            hint = suggestion(written, tree.names_in(self._root))
            raise InputError(
                f"--var-file: there is no file {written!r} in the root or the current folder{hint}"
            )
        self._var_files.append(file.resolve())
        path = tree_path(file.resolve())
        is_inside = is_within(path, tree.bound if tree.has_git else tree.named)
        if is_inside and (taken := tree.take(self._root, way_to(path, self._root))):
            return taken
        ending = ".tfvars.json" if written.endswith(".json") else ".tfvars"
        path = posixpath.join(self._root, _OUTSIDE_VAR_FILES, f"{number + 1}{ending}")
        with file.open("rb") as opened:
            tree.put(path, opened.read(MAX_SOURCE_BYTES + 1))
        return path

    def _take_files_of_spec(self) -> None:
        if not self._tree.has_git:
            return
        for overlay in self._spec.overlay_names:
            self._tree.take(self._root, overlay, "folder")
        names = list(self._spec.object_files)
        for step in self._spec.steps:
            names += step.object_files
            for word in step.step.command:
                self._tree.take(self._root, word.rpartition("=")[2])
        for name in names:
            self._tree.take(self._root, name.text)

    def _layers(self, folder: str) -> list[str]:
        """The folder, and the same place in each overlay."""
        if not is_within(folder, self._root):
            return [folder]
        overlays = (resolve(self._root, name) for name in self._spec.overlay_names)
        inner = way_to(folder, self._root)
        return [
            folder,
            *(posixpath.join(each, inner).rstrip("/") for each in dict.fromkeys(overlays) if each),
        ]

    def _take_module(self, folder: str, key: Key) -> Module:
        """Takes a module's Terraform files and the modules that it calls, and returns it."""
        self._visited.add(folder)
        if len(self._visited) > MAX_MODULES:
            raise LimitError(f"the repro is past the limit of {MAX_MODULES} modules")
        every_file: dict[str, Source] = {}
        for layer in self._layers(folder):
            files = {}
            for name in self._tree.names_in(layer):
                is_loaded = name.endswith(CONFIG_SUFFIXES) and not name.startswith(".")
                if is_loaded and (source := self._parse(layer, name, folder)):
                    files[posixpath.join(layer, name)] = source
            self._follow_calls(Module(folder, files, None), key)
            every_file |= files
        return Module(folder, every_file, None)

    def _follow_calls(self, module: Module, key: Key) -> None:
        edits: dict[Source, list[Edit]] = defaultdict(list)
        for call in calls_in(module):
            try:
                new_source: object = self._follow_call(module, call, key.of_call(call.name))
            except LimitError:
                raise
            except InputError as error:
                self._problems.add(error)
                new_source = []  # which is no source at all, so that loading does not report the call again
            if new_source is not None:
                for source, edit in call.pointed_at(new_source):
                    edits[source].append(edit)
        for path, source in module.files.items():
            if source in edits:
                self._tree.put(path, source.edited(edits[source]))

    def _follow_call(self, module: Module, call: ModuleCall, key: Key) -> str | None:
        """Takes the module that is called. Returns the call's new source, if the module is remote."""
        written = module.evaluate(call.source, self._inputs)
        if not isinstance(written, str):
            return None
        if is_local_source(written):
            self._take_local_module(module.folder, written, call.source.place, key)
            return None
        # Loading reports a source that is computed, or that lacks its "./".
        is_a_folder = self._tree.on_disk(module.folder).joinpath(written[:255]).is_dir()
        if call.source.string is None or call.version is None or is_a_folder:
            return None
        found = self._remote.find(key, written, call.version, call.source.place)
        identity = plain_source(written), found.version
        if identity not in self._packages:
            wanted = posixpath.join(self._root, REMOTE_MODULES, re.sub(r"[^\w-]", "_", call.name))
            self._packages[identity] = resolve(self._tree.mount(wanted, found.package), found.subfolder) or ""
            self._take_module(self._packages[identity], found.key)
        way = way_to(self._packages[identity], module.folder)
        return way if way.startswith("../") else f"./{way}"

    def _take_local_module(self, caller: str, written: str, place: Place, key: Key) -> None:
        tree = self._tree
        if written.startswith("/"):  # loading refuses it
            return
        folder = tree.follow(caller, written, Path.is_dir)
        if folder is None:
            where = "the git work tree" if tree.has_git else "what a repro can hold"
            raise InputError(
                f"the module {written!r} is outside {where}; copy it in and change its source", place
            )
        if not tree.is_whole(folder) and not any(
            name.endswith(CONFIG_SUFFIXES) for name in tree.names_in(folder)
        ):
            parent, name = posixpath.split(folder)
            hint = suggestion(name, set(tree.names_in(parent)) - {name})
            raise InputError(f"there is no module at {written!r}{hint}", place)
        if folder not in self._visited:
            self._take_module(folder, key)

    def _take_modules_of_tests(self) -> None:
        calls: list[Node] = []
        for folder in (self._root, posixpath.join(self._root, "tests")):
            for name in self._tree.names_in(folder):
                if name.endswith(TEST_SUFFIXES) and (source := self._parse(folder, name, self._root)):
                    calls += [
                        call for run in source.root.labelled("run") for call in run.value.blocks("module")
                    ]
        for call in calls:
            if (node := call.get("source")) and node.string and is_local_source(node.string):
                with self._problems.noting():
                    self._take_local_module(
                        self._root, node.string, node.place, Key(self._tree.on_disk(self._root), "test")
                    )

    def _take_reached_files(self) -> None:
        tree = self._tree
        is_contained = all(map(tree.is_whole, self._visited))
        if is_contained and not any(b".." in source.data for _, source in self._sources):
            return
        for reach in sorted(reaches(self._sources), key=repr):
            if reach.is_anchored or tree.has_git:
                with suppress(OSError, ValueError):  # most texts are no path, and some cannot be one
                    tree.take_matches(self._root, reach.glob, reach.extent)

    def _take_version_files(self) -> None:
        """Takes those of the nearest folder in the work tree that names a release, as version managers do."""
        tree = self._tree
        if not tree.has_git:
            return
        for folder in sorted(folders_of([f"{self._root}/"]), key=len, reverse=True):
            if not is_within(folder, tree.bound):
                return
            paths = {name: posixpath.join(folder, name) for name in VERSION_FILES}
            files = {
                name: self._content(path) for name, path in paths.items() if tree.on_disk(path).is_file()
            }
            if chosen_release(files, needs_opentofu=False):
                place = folder if is_within(folder, tree.top) else tree.top
                for name, content in files.items():
                    tree.put(posixpath.join(place, name), content)
                return

    def _write_spec(self, var_files: list[str]) -> None:
        """Puts a repro.yaml at the top, unless the folder needs none or its own says all."""
        tree = self._tree
        keys = spec_keys(self._options, self._spec, self._problems)
        if not (keys or self._options.var_files or self._options.variables or tree.top != tree.named):
            return
        keys["root"] = way_to(self._root, tree.top)
        keys["var_files"] = [way_to(path, self._root) for path in var_files]
        with self._problems.noting():
            spec_of(self._spec_files)
            editor = SpecEditor(self._spec_files)
            for key, value in keys.items():
                editor.set(key, value)
            for name in SPEC_NAMES:
                tree.drop(posixpath.join(tree.named, name))
                tree.drop(posixpath.join(tree.top, name))
            for name, content in editor.files().items():
                heading = b"" if self._spec_files else FROM_OPTIONS.encode()
                tree.put(posixpath.join(tree.top, name), heading + content)
            return
        self._problems.raise_any()
