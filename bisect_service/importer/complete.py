"""The import operation: adds the CRDs and namespaces that a draft lacks, and tries it in real runs."""

from dataclasses import replace
from typing import Any, NamedTuple

from bisect_service.domain.experiment import Mode, Toolset
from bisect_service.domain.operations import CompleteDraft, DraftTrial
from bisect_service.executor import Executor
from bisect_service.importer.inferred_crds import (
    KindSamples,
    likely_guesses,
    samples_of_missing_kinds,
    with_crds,
)
from bisect_service.importer.namespaces import missing_namespaces, with_namespaces
from bisect_service.importer.objects import CRD_FILE, LIVE_FILE, OBJECTS_FILE
from bisect_service.importer.reproducing import is_reproduced
from bisect_service.morph.inputs import MANIFEST
from bisect_service.morph.provider_stub import OutOfScope
from bisect_service.morph.values.values import to_plain
from bisect_service.outcome.parsed_run import parse_run
from bisect_service.repro.files.files_json import files_json
from bisect_service.repro.kubernetes.objects import read_objects
from bisect_service.repro.load import load_repro
from bisect_service.repro.model import Files, Repro
from bisect_service.repro.spec_editor import SpecEditor


class _Attempt(NamedTuple):
    """One way to complete a draft, and what it assumes."""

    files: Files
    assumed: list[str]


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
    assumed = [f"The namespace {name} exists." for name in namespaces]
    samples = await samples_of_missing_kinds(objects, repro.experiment, toolset, executor)

    attempts = await _attempts_with_crds(operation, files, samples, toolset, executor)
    attempts.append(_Attempt(files, []))  # the lack of a CRD may be what the report is about
    if not operation.steps_were_listed and len(repro.experiment.steps) == 1:
        attempts.append(_with_apply_first(attempts[0]))

    def result(attempt: _Attempt, reproduces: bool) -> DraftTrial:
        return DraftTrial(
            **vars(files_json(attempt.files)),
            assumed=assumed + attempt.assumed,
            missing=missing,
            reproduces=reproduces,
        )

    runs = []
    for attempt in attempts:
        tried = load_repro(attempt.files)
        transcript = await executor.run(tried.experiment, toolset, Mode.INIT)
        runs.append(parse_run(transcript, tried.symptom, tried.accept))
        if is_reproduced(runs[-1], operation.symptom):
            return result(attempt, reproduces=True)
    if unserved := next((run for run in runs if run.unserved), None):
        missing.append(f"A way to show the failure without real AWS. {unserved.headline}.")
    else:
        missing.append(f"Whatever else the failure needs: a trial run gave {runs[0].headline or 'no error'}")
    missing += [f"The real CRD of {kind.name}, as {CRD_FILE}." for kind in samples]
    return replace(result(attempts[0], reproduces=False), unsupported=runs[0].unsupported)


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


async def _attempts_with_crds(
    operation: CompleteDraft, files: Files, samples: KindSamples, toolset: Toolset, executor: Executor
) -> list[_Attempt]:
    if not samples:
        return []
    attempts = []
    for guess in await likely_guesses(files, samples, operation.symptom, toolset, executor):
        assumed = []
        for kind in samples:
            clauses = [f"The CRD of {kind.name} is inferred from its objects", *map(str, guess.get(kind, ()))]
            assumed.append("; ".join(clauses) + ".")
        attempts.append(_Attempt(with_crds(files, samples, guess), assumed))
    return attempts


def _with_apply_first(attempt: _Attempt) -> _Attempt:
    return _Attempt(
        SpecEditor(attempt.files).set("steps", ["apply", "plan"]).files(),
        [*attempt.assumed, "A plan alone does not show it, so the steps are apply, then plan."],
    )
