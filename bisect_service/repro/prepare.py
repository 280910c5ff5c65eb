"""Turns a repro's files and steps into the experiment that workers run."""

import posixpath
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache

from bisect_service.domain.errors import InputError, Place
from bisect_service.domain.experiment import KUBECONFIG, Experiment, KubeObject, Link, Step
from bisect_service.repro.aws import AWS_TIMEOUT, AwsNeeds, needs_of_aws, with_emulator
from bisect_service.repro.clouds import overriding_arguments, with_made_up_credentials
from bisect_service.repro.files.links import follow, links_in, real_paths
from bisect_service.repro.files.paths import (
    CONFIG_SUFFIXES,
    LOCK_FILE,
    SOURCE_SUFFIXES,
    SPEC_NAMES,
    folders_of,
    is_within,
    refuse_clashes,
    resolve,
)
from bisect_service.repro.files.placeholders import is_folder_mark
from bisect_service.repro.hcl.module import Inputs
from bisect_service.repro.hcl.syntax import Edit, Source
from bisect_service.repro.hcl.working_folder import WorkingFolder, variable_values
from bisect_service.repro.kubernetes.kubeconfig import KubeconfigEdits, point_at_cluster
from bisect_service.repro.kubernetes.objects import read_objects
from bisect_service.repro.model import Files, Stated
from bisect_service.repro.problems import Problems
from bisect_service.repro.spec import Spec, StepSpec
from bisect_service.repro.text import decode, suggestion

_ANY_VERSION = ">= 0"


@dataclass(frozen=True)
class Prepared:
    """A repro's experiment, with what was learnt while making it."""

    experiment: Experiment
    working_folders: list[WorkingFolder]  # before the first step, then after each overlay
    sources: dict[str, bytes]
    notes: list[str]


@dataclass(frozen=True)
class _Layout:
    """A working folder as it is on disk. A `WorkingFolder` looks through its links."""

    origins: dict[str, str]  # each file's and link's own path in the repro
    real_paths: dict[str, str]
    var_file_copies: dict[str, str]  # each one's original in the repro


def prepare(files: Files, spec: Spec, problems: Problems, beneath: Stated | None = None) -> Prepared:
    """Makes the experiment: the files that each step sees, with constraints and backends taken out.

    What is missing or wrong is added to `problems`, and the experiment must then not be run. `beneath` names
    an overlay for a range of releases, which is then there from the start.
    """
    return _Preparation(files, spec, problems).run(beneath)


class _Preparation:
    def __init__(self, files: Files, spec: Spec, problems: Problems) -> None:
        self._spec, self._root, self._problems = spec, spec.root, problems
        self._files = {
            path: _plain(path, data)
            for path, data in files.items()
            if path not in SPEC_NAMES and posixpath.basename(path) != LOCK_FILE
        }
        self._links = links_in(self._files)
        self._real_paths = real_paths(self._files, self._links)
        self._layouts: dict[WorkingFolder, _Layout] = {}
        self._parsed: dict[str, Source] = {}
        self._notes: list[str] = []
        self._read_objects = cache(self._read_objects_once)
        self._neutralising = cache(self._neutralising_once)

    def run(self, beneath: Stated | None) -> Prepared:
        spec = self._spec
        objects = self._objects(spec.object_files)
        steps = [replace(step.step, objects=self._objects(step.object_files)) for step in spec.steps]
        overlays = [self._overlay(step.overlay) if step.overlay else {} for step in spec.steps]
        base, *working_folders = self._working_folders(overlays, beneath)
        self._check_root(working_folders)
        self._check_var_files(working_folders[0])
        distinct = list(dict.fromkeys([base, *working_folders]))
        views = [view for working_folder in distinct for view in working_folder.views]
        for view in views:
            for problem in view.problems:
                self._problems.add(problem)
        inputs = [
            self._inputs(step, working_folder)
            for step, working_folder in zip(spec.steps, working_folders, strict=True)
        ]
        cluster_edits = [
            point_at_cluster(*pair)
            for pair in zip([base, *working_folders], [inputs[0], *inputs], strict=True)
        ]

        cluster = spec.cluster
        if cluster is None:
            given = spec.reported.kubernetes or objects or any(step.objects for step in steps)
            cluster = bool(given) or any(to_cluster.wants_cluster for to_cluster in cluster_edits[1:])

        environments = [steps[0].env, *(step.env for step in steps)]
        of_aws = list(map(needs_of_aws, [base, *working_folders], [inputs[0], *inputs], environments))
        has_aws = any(each.is_used for each in of_aws[1:]) if spec.aws is None else spec.aws
        if not has_aws:
            of_aws = [AwsNeeds() for _ in of_aws]

        first = previous = self._files_for_run(base, cluster_edits[0] if cluster else None, of_aws[0])
        for index, working_folder in enumerate(working_folders):
            if steps[index].kind == "cluster":
                continue
            to_cluster = cluster_edits[index + 1] if cluster else None
            current = self._files_for_run(working_folder, to_cluster, of_aws[index + 1])
            # A folder's mark is laid with the first files and then removed, which leaves the folder.
            marks = {path: data for path, data in current.items() if is_folder_mark(path)}
            first = first | marks
            current = {path: data for path, data in current.items() if path not in marks}
            write = {
                path: data
                for path, data in current.items()
                if path in overlays[index] or previous.get(path) != data
            }
            removed = (previous.keys() - current) | marks.keys()
            steps[index] = replace(steps[index], write=write, remove=tuple(sorted(removed)))
            previous = current

        steps = [with_made_up_credentials(step, views) for step in steps]
        has_modules = any(view.has_modules for view in views)
        timeout = spec.timeout or (AWS_TIMEOUT if has_aws else Experiment.timeout)
        experiment = Experiment(first, tuple(steps), cluster, objects, has_modules, timeout, root=self._root)
        if has_aws:
            experiment = with_emulator(experiment, of_aws)
        sources = {path: source.data for path, source in sorted(self._parsed.items()) if not source.is_json}
        return Prepared(experiment, distinct, sources, list(dict.fromkeys(self._notes)))

    def _check_root(self, working_folders: list[WorkingFolder]) -> None:
        root, place = self._root, self._spec.root_place
        if follow(root, self._links)[1]:
            raise InputError(f"the root {root!r} is reached through a link; name the folder itself", place)
        if any(working_folder.paths(root, CONFIG_SUFFIXES) for working_folder in working_folders):
            return
        if not root:
            raise InputError(_no_configuration(self._files))
        modules = {posixpath.dirname(path) for path in self._files if path.endswith(CONFIG_SUFFIXES)}
        raise InputError(f"the root {root!r} has no Terraform files{suggestion(root, modules)}", place)

    def _check_var_files(self, working_folder: WorkingFolder) -> None:
        for name in self._spec.var_files:
            if not self._spec.find_var_file(name.text, working_folder.origins):
                hint = suggestion(posixpath.join(self._root, name.text), self._files)
                self._problems.add(InputError(f"the repro has no file {name.text!r}{hint}", name.place))

    def _parse(self, path: str) -> Source:
        if path not in self._parsed:
            self._parsed[path] = Source(path, self._files[path])
        return self._parsed[path]

    def _objects(self, names: tuple[Stated, ...]) -> tuple[KubeObject, ...]:
        objects: list[KubeObject] = []
        for name in names:
            with self._problems.noting():
                objects += self._objects_in(name)
        return tuple(objects)

    def _objects_in(self, name: Stated) -> list[KubeObject]:
        path = resolve(self._root, name.text)
        if path is None:
            raise InputError(f"the file {name.text!r} is outside the repro's folder; copy it in", name.place)
        path = self._real_paths.get(path, path)
        if path not in self._files or path in self._links:
            is_folder = path in folders_of(self._files)
            hint = "; name the files in that folder" if is_folder else suggestion(path, self._files)
            raise InputError(f"the repro has no file {name.text!r}{hint}", name.place)
        if not self._read_objects(path):
            raise InputError(f"{path} holds no objects", name.place)
        return self._read_objects(path)

    def _read_objects_once(self, path: str) -> list[KubeObject]:
        text = decode(path, self._files[path])
        self._files[path] = text.encode()
        return read_objects(path, text)

    def _overlay(self, name: Stated) -> dict[str, str]:
        """Each file's path in the repro, by its path in the working folder."""
        folder = resolve(self._root, name.text)
        if folder is None or is_within(self._root, folder):
            cause = f"the overlay {name.text!r} must be a folder inside the repro's folder"
            self._problems.add(InputError(cause, name.place))
            return {}
        # A link would lead elsewhere from its new place, so what it leads to is laid.
        laid = {
            path[len(folder) + 1 :]: origin
            for path, origin in self._real_paths.items()
            if path.startswith(f"{folder}/")
        }
        if not laid:
            hint = suggestion(folder, folders_of(self._files))
            cause = f"the repro has no folder {name.text!r} with files to lay over{hint}"
            self._problems.add(InputError(cause, name.place))
        return {
            posixpath.join(self._root, path): origin
            for path, origin in laid.items()
            if path not in SPEC_NAMES
        }

    def _working_folders(self, overlays: list[dict[str, str]], beneath: Stated | None) -> list[WorkingFolder]:
        """The working folder before the first step, then that of each step."""
        test_folders = {self._root, posixpath.join(self._root, "tests")}
        for step in self._spec.steps:
            test_folders.update(_option_paths(step.step, "test-directory", self._root))
        working_folders = [self._working_folder({path: path for path in self._files}, test_folders)]
        if beneath:
            first = self._overlay(beneath)
            for path in sorted(first.keys() & {path for overlay in overlays for path in overlay}):
                cause = f"a step's overlay also lays {path}; move what depends on the release to its own file"
                self._problems.add(InputError(cause, beneath.place))
            working_folders = [self._overlaid(working_folders[0], first, beneath.place)]
        for step, overlay in zip(self._spec.steps, overlays, strict=True):
            working_folder = working_folders[-1]
            if step.overlay:
                working_folder = self._overlaid(working_folder, overlay, step.overlay.place)
            working_folders.append(working_folder)
        return working_folders

    def _overlaid(self, below: WorkingFolder, overlay: dict[str, str], place: Place) -> WorkingFolder:
        origins = dict(self._layouts[below].origins)
        for path, origin in overlay.items():
            folder, name = posixpath.split(path)
            origins[posixpath.join(follow(folder, self._links)[0], name)] = origin
        working_folder = self._working_folder(origins, below.test_folders)
        refuse_clashes(working_folder.origins, place)
        return working_folder

    def _working_folder(self, origins: dict[str, str], test_folders: set[str]) -> WorkingFolder:
        links = {path: self._links[origin] for path, origin in origins.items() if origin in self._links}
        real = real_paths(origins, links)
        seen = {path: origins[real_path] for path, real_path in real.items()}
        copies = _automatic_copies(self._spec.var_file_paths(seen), seen, self._root)
        working_folder = WorkingFolder(seen | copies, self._parse, test_folders, self._root)
        self._layouts[working_folder] = _Layout(origins, real, copies)
        return working_folder

    def _inputs(self, spec: StepSpec, working_folder: WorkingFolder) -> Inputs:
        """The root module's variables at a step, by Terraform's order of precedence."""
        step = spec.step
        declared = {name for view in working_folder.views for name in view.root.variables}
        for name, place in spec.var_places.items():
            if name not in declared and not any(view.doubtful for view in working_folder.views):
                cause = f"the root module declares no variable {name!r} at this step"
                self._problems.add(InputError(cause + suggestion(name, declared), place))
        named = [
            working_folder.source(path)
            for path in _option_paths(step, "var-file", self._root)
            if path in working_folder.origins
        ]
        return {
            **{name[len("TF_VAR_") :]: text for name, text in step.env.items() if name.startswith("TF_VAR_")},
            **variable_values(working_folder.variable_files + named),
            **step.vars,
            **dict(pair.partition("=")[::2] for pair in _options(step, "var")),
        }

    def _neutralising_once(self, working_folder: WorkingFolder) -> dict[str, set[Edit]]:
        """The edits that let any release run the folder's modules, with local state and no account."""
        edits: dict[str, set[Edit]] = defaultdict(set)
        for module in (module for view in working_folder.views for module in view.modules):
            for path, source in module.files.items():
                edits[path] |= {node.replaced(_ANY_VERSION) for _, node in module.version_arguments(source)}
                for settings in source.root.blocks("terraform"):
                    for block in settings.named("backend", "cloud"):
                        edits[path].add(block.removed())
                        self._notes.append(
                            f"The {block.name} block at {block.place} is not used: state is local."
                        )
        for path, entry in overriding_arguments(working_folder.views):
            edits[path].add(entry.removed())
            self._notes.append(f"The {entry.name} at {entry.place} is not used: a run signs in nowhere.")
        return edits

    def _files_for_run(
        self, working_folder: WorkingFolder, to_cluster: KubeconfigEdits | None, of_aws: AwsNeeds
    ) -> dict[str, bytes]:
        """The working folder's files as a run sees them. `to_cluster` is None without a cluster."""
        layout = self._layouts[working_folder]
        folder = {path: self._files[origin] for path, origin in sorted(layout.origins.items())}
        folder |= {path: self._parse(origin).data for path, origin in layout.var_file_copies.items()}
        edits = {path: list(changes) for path, changes in self._neutralising(working_folder).items()}
        if to_cluster:
            kubeconfig = posixpath.join(self._root, KUBECONFIG)
            if kubeconfig in working_folder.folders:
                raise InputError(
                    "the cluster's credentials need this name; rename the folder", Place(kubeconfig)
                )
            for path in to_cluster.generated.keys() & folder:
                raise InputError("a generated file needs this name; rename it", Place(layout.origins[path]))
            folder.pop(kubeconfig, None)
            folder |= to_cluster.generated
        for service in (to_cluster or KubeconfigEdits(), of_aws):
            for path, changes in service.edits.items():
                edits.setdefault(path, []).extend(changes)
            self._notes += service.notes
        by_file: dict[str, list[Edit]] = defaultdict(list)  # an edit goes through a link, to the file itself
        for path, changes in edits.items():
            by_file[layout.real_paths[path]] += changes
        return folder | {
            path: working_folder.source(path).edited(changes) for path, changes in by_file.items() if changes
        }


def _plain(path: str, data: bytes) -> bytes:
    is_source = path.endswith(SOURCE_SUFFIXES) and not isinstance(data, Link)
    return decode(path, data).encode() if is_source else data


def _automatic_copies(var_files: list[str], origins: dict[str, str], root: str) -> dict[str, str]:
    """Names under which Terraform loads the variables files unasked, in order and after the root's own.

    Every command then sees the values, also one that takes no -var-file. Each name comes with its original.
    """
    in_root = [posixpath.basename(path) for path in origins if posixpath.dirname(path) == root]
    last = max(["tfbisect", *(name for name in in_root if ".auto.tfvars" in name)])
    copies = {}
    for number, path in enumerate(var_files, 1):
        stem = posixpath.basename(path).partition(".tfvars")[0]
        ending = ".auto.tfvars.json" if path.endswith(".json") else ".auto.tfvars"
        copies[posixpath.join(root, f"{last}-{number:02}-{stem}{ending}")] = origins[path]
    return copies


def _options(step: Step, name: str) -> Iterator[str]:
    """The values of an option in a command step."""
    for word, following in zip(step.command, (*step.command[1:], ""), strict=False):
        option, equals, value = word.partition("=")
        if option in (f"-{name}", f"--{name}"):
            yield value if equals else following


def _option_paths(step: Step, name: str, root: str) -> list[str]:
    return [path for value in _options(step, name) if (path := resolve(root, value))]


def _no_configuration(files: Files) -> str:
    cause = "the repro has no Terraform files (.tf, .tf.json or .tofu) at its top level"
    if nested := [path for path in sorted(files) if "/" in path and path.endswith(CONFIG_SUFFIXES)]:
        return (
            f"{cause}; there are some in {posixpath.dirname(min(nested, key=lambda path: path.count('/')))}"
        )
    if misnamed := [path for path in sorted(files) if ".tf" in path.lower() and ".tfvars" not in path]:
        return f"{cause}; should {misnamed[0]} be renamed?"
    return cause
