"""The ways in which a draft might show its failure, the shortest first."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import yaml

from bisect_service.domain.draft import Symptom
from bisect_service.domain.experiment import Release
from bisect_service.importer.configuration import OVERLAY
from bisect_service.importer.extract import MAIN
from bisect_service.importer.placeholders import MARK
from bisect_service.importer.references import COMPUTED
from bisect_service.importer.steps import as_written
from bisect_service.repro.model import Files
from bisect_service.repro.spec_editor import SpecEditor

Steps = list[dict[str, Any]]

_COMPUTED_VALUE = re.compile(rf"^( *+{COMPUTED}\w++\s*+= )(.+?)(?={MARK}$)", re.MULTILINE)
_COMMENTED_ARGUMENT = re.compile(
    r'^([ \t]*+)(?:#|//)[ \t]*+(\w++)[ \t]*+= ?("[^"\n]*+"|\w++)(?= *+(?:#|$))', re.M
)
# A value that any text will do for: a description, or the first entry of a map such as tags.
_FREE_TEXT = re.compile(
    r"(\b(?:description|content|input)\s*+= |\b(?:tags|labels|annotations|data|triggers|keepers)\s*+= \{\s*+"
    r'"?[\w./-]++"?\s*+= )(?:"[^"$\n]*+"|var\.[\w-]++(?=\s))'
)
_MAX_COMMENTED = 2


class Way(NamedTuple):
    """Steps to try, and any change to the files that goes with them."""

    steps: Steps
    assumed: Sequence[str] = ()
    change: Callable[[Files], Files] | None = None

    def files_from(self, files: Files) -> Files:
        """The draft as it is tried in this way. It has the overlay only if a step uses that."""
        files = self.change(files) if self.change else files
        if not any("overlay" in step for step in self.steps):
            files = {path: data for path, data in files.items() if not path.startswith(f"{OVERLAY}/")}
        return SpecEditor(files).set("steps", as_written(self.steps)).files()


def steps_of(files: Files) -> Steps:
    """The draft's own steps, each as a mapping."""
    written = yaml.safe_load(files["repro.yaml"])["steps"]
    return [{"run": step} if isinstance(step, str) else step for step in written]


def ways_for(files: Files, symptom: Symptom, good: Sequence[Release]) -> Iterator[Way]:
    """Every way that is worth a run. `good` are releases on which the report says that it worked."""
    listed = steps_of(files)
    last = {key: value for key, value in listed[-1].items() if key != "overlay"}
    # An error that is wrong at validate may be right at plan, in the same words.
    if symptom.passes_wrongly or last.get("run") == "validate" or any("command" in step for step in listed):
        yield Way(listed)
        return
    plan, apply, has_overlay = {"run": "plan"}, {"run": "apply"}, any(f"{OVERLAY}/" in path for path in files)
    if symptom.drift or last.get("run") == "converged":
        if not has_overlay:
            yield Way([apply, last])
        yield Way(listed)
        yield from (Way([apply | _pin(release), last]) for release in good)
        return
    if not (symptom.at_apply or symptom.at_read):
        yield Way([plan])
    yield Way(listed)
    # With no words to go by, the failure of a destroy would pass for the bug.
    yield Way([apply, apply, {"run": "destroy"}] if symptom.text else [apply, plan])
    if has_overlay:
        yield Way([apply | {"overlay": OVERLAY}])
        yield Way([apply, apply | {"overlay": OVERLAY}])
    if symptom.text:
        yield from (Way([apply | _pin(release), apply]) for release in good)
        yield from _variations(files, has_overlay)


def _pin(release: Release) -> dict[str, Any]:
    if release.component.is_engine:
        return {"terraform": release.label}
    return {"providers": {release.product: release.label}}


def _variations(files: Files, has_overlay: bool) -> Iterator[Way]:
    apply = {"run": "apply"}
    if _with_unknown_results(files) != files:
        assumed = "What the missing resources and modules give is not known until apply."
        yield Way([apply, apply], [assumed], _with_unknown_results)
    if not has_overlay and _FREE_TEXT.search(files.get(MAIN, b"").decode()):
        assumed = "The failure needs an update, so a text changes before the last step."
        yield Way([apply, apply | {"overlay": OVERLAY}], [assumed], _with_other_text)
    commented = [
        (path, found)
        for path, data in files.items()
        if path.endswith(".tf") and not has_overlay
        for found in _COMMENTED_ARGUMENT.finditer(data.decode())
    ]
    for path, found in commented[:_MAX_COMMENTED]:
        steps: Steps = [apply, apply | {"overlay": OVERLAY}]
        for is_first in (True, False):
            assumed = (
                f"`{found[2]}`, which is in a comment, is set only {'at first' if is_first else 'later'}."
            )
            yield Way(steps, [assumed], partial(_with_argument, path=path, found=found, is_first=is_first))


def _with_unknown_results(files: Files) -> Files:
    """A condition on the time is not known while a plan is made, and so neither is its result."""
    unknown = partial(_COMPUTED_VALUE.sub, r'\1[\2][timestamp() == "" ? 1 : 0]')
    return {
        path: unknown(data.decode()).encode() if path.endswith(".tf") else data
        for path, data in files.items()
    }


def _with_other_text(files: Files) -> Files:
    return {**files, f"{OVERLAY}/{MAIN}": _FREE_TEXT.sub(r'\1"other"', files[MAIN].decode()).encode()}


def _with_argument(files: Files, path: str, found: re.Match[str], is_first: bool) -> Files:
    without = files[path]
    with_it = without.decode().replace(found[0], f"{found[1]}{found[2]} = {found[3]}", 1).encode()
    first, second = (with_it, without) if is_first else (without, with_it)
    return {**files, path: first, f"{OVERLAY}/{path}": second}
