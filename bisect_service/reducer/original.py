"""The repro that is being reduced, and what its candidates take over from it."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from bisect_service.domain.documents import Json
from bisect_service.domain.experiment import Pin, Toolset
from bisect_service.outcome.parsed_run import ParsedRun
from bisect_service.reducer.sameness import is_same_failure
from bisect_service.repro.model import Files, Repro
from bisect_service.repro.spec_editor import SpecEditor


@dataclass(frozen=True)
class Original:
    """A repro before any cut, with the reported cell and the failure that is to be kept."""

    files: Files
    repro: Repro
    toolset: Toolset
    failure: ParsedRun
    load: Callable[[Files], Repro]  # loads a candidate, with the real secrets if this process holds them

    @property
    def has_symptom(self) -> bool:
        return bool(self.repro.symptom)

    def fails_like(self, run: ParsedRun) -> bool:
        """Whether a candidate's run has the original's failure."""
        return is_same_failure(run, self.failure, self.has_symptom)

    def can_run(self, candidate: Repro) -> bool:
        """Whether the reported cell has every binary that the candidate needs."""
        providers = {release.product for release in self.toolset.providers}
        lacks_cluster = candidate.experiment.cluster and self.toolset.kubernetes is None
        return candidate.providers.keys() <= providers and not lacks_cluster

    def needs_more_generated_files(self, files: Files, candidate: Repro) -> bool:
        """Whether a cut has taken something, such as a provider block, that loading then had to supply."""
        generated = self.repro.experiment.files.keys() - self.files.keys()
        return bool(candidate.experiment.files.keys() - files.keys() - generated)

    def toolset_for(self, candidate: Repro, toolset: Toolset) -> Toolset:
        """The toolset with its pins moved to the candidate's steps, since earlier steps may have gone."""
        releases = {
            (stated.component, stated.version.text): pin.release
            for stated, pin in zip(self.repro.pins, toolset.pins, strict=True)
        }
        pins = tuple(Pin(pin.step, releases[pin.component, pin.version.text]) for pin in candidate.pins)
        return replace(toolset, pins=pins)

    def stating_versions(self, files: Files, *, with_providers: bool) -> Files:
        """The files, with the reported cell's releases in repro.yaml as far as the files use them."""
        repro, toolset = self.load(files), self.toolset
        reported: Json = {"terraform": toolset.terraform.label}
        providers = {
            each.product: each.label for each in toolset.providers if each.product in repro.providers
        }
        if with_providers and providers:
            reported["providers"] = providers
        if toolset.kubernetes and repro.experiment.cluster:
            reported["kubernetes"] = toolset.kubernetes.label
        return SpecEditor(files).set("reported", reported).set("good", None).files()
