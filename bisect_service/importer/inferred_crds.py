"""Finds the kinds that a draft uses and its cluster lacks, and has the model choose CRDs for them."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import Any

from bisect_service.domain.components import KUBERNETES_PROVIDER
from bisect_service.domain.documents import Json
from bisect_service.domain.draft import Symptom
from bisect_service.domain.experiment import Experiment, Toolset
from bisect_service.executor import Executor, ObjectKind
from bisect_service.importer.evidence import finding_of
from bisect_service.importer.objects import CRD_FILE, is_crd, with_cluster_file
from bisect_service.importer.schemas import Variation, candidates, definition, schema_of_objects
from bisect_service.importer.trial import Trial
from bisect_service.morph.predict import predict
from bisect_service.morph.schemas_only import answers_with
from bisect_service.repro.load import load_repro
from bisect_service.repro.model import Files
from bisect_service.repro.spec_editor import as_yaml

KindSamples = dict[ObjectKind, list[dict[str, Any]]]  # the draft's objects of each kind
CrdGuess = dict[ObjectKind, tuple[Variation, ...]]  # how a real CRD may differ from what its objects suggest

MAX_SCREENED_GUESSES = 1_000
MAX_TRIED_GUESSES = 4
_HEADER = "# Inferred from a bug report. Put the real CRD in its place if you have it.\n"


async def samples_of_missing_kinds(
    objects: list[dict[str, Any]], experiment: Experiment, toolset: Toolset, executor: Executor
) -> KindSamples:
    """The objects whose kind is neither built in nor defined by one of the draft's own CRDs."""
    samples: KindSamples = defaultdict(list)
    for thing in objects:
        api_version = str(thing.get("apiVersion"))
        if "." in api_version.partition("/")[0]:  # the group of a custom kind always has a dot
            samples[ObjectKind(api_version, str(thing.get("kind")))].append(thing)
    if not samples:
        return {}
    # The cluster starts with the CRDs alone, since the pasted objects may be of the kinds that are missing.
    with_crds_alone = replace(experiment, objects=tuple(filter(is_crd, experiment.objects)))
    missing = await executor.missing_kinds(with_crds_alone, toolset, list(samples))
    return {kind: things for kind, things in samples.items() if kind in missing}


async def likely_guesses(
    files: Files, samples: KindSamples, symptom: Symptom, toolset: Toolset, executor: Executor
) -> list[CrdGuess]:
    """A few guesses under which the model gives the reported failure, or else the likeliest ones."""
    guesses = list(islice(_every_guess(samples, symptom), MAX_SCREENED_GUESSES))
    version = toolset.version_of(KUBERNETES_PROVIDER)
    if not version:
        return guesses[:1]
    repro = load_repro(with_crds(files, samples, {}))
    captured = await executor.capture(repro.experiment, toolset, [version], strict=False)

    def gives_failure(guess: CrdGuess) -> bool:
        objects = [*repro.experiment.objects, *_definitions(samples, guess)]
        inputs = replace(captured, answers=answers_with(captured.answers, objects, keep_writes=True))
        [prediction] = predict(inputs, [version])
        return finding_of(Trial(files, repro, prediction.transcript), symptom) in ("same", "untold")

    def first_that_fit() -> list[CrdGuess]:
        return list(islice(filter(gives_failure, guesses), MAX_TRIED_GUESSES))

    return await executor.compute(first_that_fit) or guesses[:MAX_TRIED_GUESSES]


def with_crds(files: Files, samples: KindSamples, guess: CrdGuess) -> Files:
    """The draft with a cluster that starts with an inferred CRD for each kind."""
    name = f"inferred-{CRD_FILE}" if CRD_FILE in files else CRD_FILE
    return with_cluster_file(files, name, _HEADER + as_yaml(*_definitions(samples, guess)))


def _every_guess(samples: KindSamples, symptom: Symptom) -> Iterator[CrdGuess]:
    """Each guess varies the CRD of one kind."""
    for kind, things in samples.items():
        for variations in candidates(things, symptom.schemaless):
            yield {kind: variations}


def _definitions(samples: KindSamples, guess: CrdGuess) -> list[Json]:
    definitions = []
    for kind, things in samples.items():
        namespaced = any("namespace" in each["metadata"] for each in things)
        schema = schema_of_objects(things, guess.get(kind, ()))
        definitions.append(definition(kind.api_version, kind.name, namespaced, schema))
    return definitions
