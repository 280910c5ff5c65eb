"""The import operation: tries a draft in real runs, and mends what they show to be lacking."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from bisect_service.domain.experiment import Toolset
from bisect_service.domain.operations import CompleteDraft, DraftTrial
from bisect_service.executor import Executor
from bisect_service.importer.attempts import Attempts
from bisect_service.importer.inferred_crds import (
    CrdGuess,
    KindSamples,
    likely_guesses,
    samples_of_missing_kinds,
    with_crds,
)
from bisect_service.importer.namespaces import missing_namespaces, with_namespaces
from bisect_service.importer.objects import CRD_FILE, LIVE_FILE, OBJECTS_FILE
from bisect_service.importer.ways import Way, steps_of, ways_for
from bisect_service.morph.inputs import MANIFEST
from bisect_service.morph.provider_stub import OutOfScope
from bisect_service.morph.values.values import to_plain
from bisect_service.repro.kubernetes.objects import read_objects
from bisect_service.repro.model import Files, Repro


async def complete_draft(
    operation: CompleteDraft, files: Files, repro: Repro, toolset: Toolset, executor: Executor
) -> DraftTrial:
    """Returns the first completion of a draft that shows the reported failure, or else the likeliest.

    `repro` is the draft's `files`, loaded.
    """
    objects, missing = _pasted_objects(files), []
    try:
        objects += await _manifests(files, repro, toolset, executor)
    except OutOfScope as reason:
        missing.append(f"Any CRD that the manifests need. {reason}")
    namespaces = missing_namespaces(files, objects, has_cluster=toolset.kubernetes is not None)
    files = with_namespaces(files, namespaces)
    samples = await samples_of_missing_kinds(objects, repro.experiment, toolset, executor)

    ways = list(ways_for(files, operation.symptom, operation.good))
    if samples:
        guesses = await likely_guesses(files, samples, operation.symptom, toolset, executor)
        ways = list(_with_crds(ways, Way(steps_of(files)), samples, guesses))
    trial = await Attempts(operation, files, toolset, executor).first_that_shows(ways)
    if not trial.reproduces:
        missing += [*trial.missing, *(f"The real CRD of {kind.name}, as {CRD_FILE}." for kind in samples)]
    assumed = [*(f"The namespace {name} exists." for name in namespaces), *trial.assumed]
    return replace(trial, assumed=assumed, missing=missing)


def _with_crds(ways: list[Way], listed: Way, samples: KindSamples, guesses: list[CrdGuess]) -> Iterator[Way]:
    """Each guess with the draft's own steps, then no CRD at all, and then the first guess in other ways."""

    def with_guess(way: Way, guess: CrdGuess) -> Way:
        assumed = []
        for kind in samples:
            clauses = [f"The CRD of {kind.name} is inferred from its objects", *map(str, guess.get(kind, ()))]
            assumed.append("; ".join(clauses) + ".")
        return Way(way.steps, assumed, partial(with_crds, samples=samples, guess=guess))

    yield from (with_guess(listed, guess) for guess in guesses)
    yield listed  # the lack of a CRD may be what the report is about
    yield from (with_guess(way, guesses[0]) for way in ways if way.change is None)


def _pasted_objects(files: Files) -> list[dict[str, Any]]:
    objects = []
    for name in (LIVE_FILE, OBJECTS_FILE):
        if name in files:
            objects += [dict(each) for each in read_objects(name, files[name].decode())]
    return objects


async def _manifests(
    files: Files, repro: Repro, toolset: Toolset, executor: Executor
) -> list[dict[str, Any]]:
    """The object of every kubernetes_manifest, as Terraform evaluates it."""
    if not repro.experiment.cluster or not any(MANIFEST.encode() in data for data in files.values()):
        return []
    steps = await executor.evaluate(repro.experiment, toolset, strict=False)
    manifests = [to_plain(each.manifest) for step in steps for each in (*step.planned, *step.applied)]
    return [each for each in manifests if isinstance(each, dict) and isinstance(each.get("metadata"), dict)]
