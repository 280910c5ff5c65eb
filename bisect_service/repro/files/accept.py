"""The one gate that a repro's files pass, whether from a folder, an archive or a request."""

import posixpath
from dataclasses import dataclass, field

from bisect_service.domain.errors import InputError
from bisect_service.domain.experiment import KUBECONFIG
from bisect_service.repro.files.choosing import Choice, choose
from bisect_service.repro.files.links import links_in
from bisect_service.repro.files.old_side import of_side, sides_of
from bisect_service.repro.files.paths import (
    Budget,
    clean_path,
    is_leftover,
    is_named_as_state,
    refuse_clashes,
)
from bisect_service.repro.files.placeholders import refuse_placeholders
from bisect_service.repro.hcl.syntax import check_source_sizes
from bisect_service.repro.load import load_repro
from bisect_service.repro.model import Files
from bisect_service.repro.secrets.conceal import Concealed, conceal
from bisect_service.repro.spec import spec_or_default


@dataclass(frozen=True)
class Accepted:
    """A repro's files, both as they are stored and as the user has them."""

    concealed: Concealed
    real: dict[str, bytes] = field(repr=False)  # the same files, as the user has them
    unstored: dict[str, bytes] = field(repr=False)  # the other files that a local run sees
    left_out: list[str]  # the files that no run sees
    notes: list[str]

    @property
    def files(self) -> dict[str, bytes]:
        """As they may be stored or sent."""
        return self.concealed.files


def accept_files(files: Files) -> tuple[dict[str, bytes], list[str]]:
    """The files for a service to store and run, and notes on what was changed.

    Raises InputError if a run may read a file that is not stored. A second pass changes nothing.
    """
    accepted = accept(files)
    refuse_placeholders(accepted.files)
    return accepted.files, accepted.notes


def accept(files: Files) -> Accepted:
    """Checks paths and limits, chooses the files to store, and takes the secrets out of them."""
    cleaned: dict[str, bytes] = {}
    budget = Budget()
    for written in sorted(files):
        budget.look_at_entry()
        path, data = clean_path(written), files[written]
        if not path or written.endswith("/"):
            raise InputError(f"the path {written!r} names no file")
        if is_leftover(path):
            continue
        budget.add_file(path, 0 if is_named_as_state(path) else len(data))
        if cleaned.setdefault(path, data) != data:
            raise InputError(f"{path} is given twice, with different contents")
    refuse_clashes(cleaned)
    return accept_choice(
        choose(cleaned, links_in(cleaned), cleaned.__getitem__, lambda path: len(cleaned[path]))
    )


def accept_choice(choice: Choice) -> Accepted:
    """Takes the secrets out of the files that were chosen for storage."""
    kept, notes = dict(choice.files), list(choice.notes)
    for side in sides_of(kept):
        files = of_side(side, kept)
        check_source_sizes(files)
        kubeconfig = posixpath.join(spec_or_default(files).root, KUBECONFIG)
        if kubeconfig in files and not _runs_without_cluster(files):
            notes.append(f"{side}{kubeconfig} was left out: the test cluster's credentials take its place.")
            del kept[side + kubeconfig]
    concealed = conceal(kept, choice.private, choice.withheld)
    return Accepted(concealed, kept, choice.unstored, choice.left_out, notes + concealed.notes)


def _runs_without_cluster(files: Files) -> bool:
    try:
        return not load_repro(files).experiment.cluster
    except InputError:
        return False
