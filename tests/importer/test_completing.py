"""The import operation on scripted runs. The model is real, and works from a stored capture."""

import pytest
import yaml

from bisect_service.domain.draft import Symptom
from bisect_service.domain.experiment import Mode, Toolset
from bisect_service.domain.operations import CompleteDraft
from bisect_service.importer.complete import complete_draft
from bisect_service.importer.inferred_crds import MAX_TRIED_GUESSES
from bisect_service.morph.predict import predict
from bisect_service.morph.provider.openapi import PRESERVE
from bisect_service.morph.provider_stub import OutOfScope
from bisect_service.repro.load import load_repro
from tests.morph.stored import files_of, stored_inputs
from tests.scripted import BUG
from tests.scripted_executor import ScriptedExecutor, release

TOOLSET = Toolset(
    release("terraform", "1.10.2"),
    (release("hashicorp/kubernetes", "2.35.1"),),
    release("kubernetes", "1.32.3"),
)
EXAMPLE = files_of("list-of-dynamic")
INPUTS = stored_inputs("list-of-dynamic")
PANIC = predict(INPUTS, ["2.35.1"])[0].transcript[0].output
PANIC_SYMPTOM = Symptom("panic: ElementKeyInt(0)", schemaless=("regex",))
THE_BUG = Symptom("The bug", ("The bug",))
CONFIG_MAP = 'resource "kubernetes_config_map" "a" {\n  metadata {\n    namespace = "%s"\n  }\n}\n'
NAMESPACE = 'resource "kubernetes_namespace_v1" "a" {\n  metadata {\n    name = "%s"\n  }\n}\n'


async def completed(files, world, symptom=THE_BUG, *, spec=(), model=lambda _: INPUTS):
    files = {path: text if isinstance(text, bytes) else text.encode() for path, text in files.items()}
    files["repro.yaml"] = yaml.dump({"symptom": symptom.text, "steps": ["plan"], **dict(spec)}).encode()
    executor = ScriptedExecutor(world, model)
    operation = CompleteDraft("id", symptom)
    return await complete_draft(operation, files, load_repro(files), TOOLSET, executor), executor.runs


def names_of(kind, run):
    return [each["metadata"]["name"] for each in run.experiment.objects if each["kind"] == kind]


def has_crd(run):
    return bool(names_of("CustomResourceDefinition", run))


def panics_if_schemaless(run):
    return PANIC if f"'regex': {{'{PRESERVE}': True}}" in str(run.experiment.objects) else None


async def test_a_draft_that_reproduces_comes_back_as_it_is_after_one_run_with_init():
    trial, runs = await completed({"main.tf": CONFIG_MAP % "default"}, lambda run: BUG)
    assert (trial.reproduces, trial.assumed, trial.missing) == (True, [], [])
    assert sorted(trial.files) == ["main.tf", "repro.yaml"]
    assert [run.mode for run in runs] == [Mode.INIT]


@pytest.mark.parametrize("printed", [("regex",), ()])
async def test_the_model_chooses_the_crd_so_that_one_run_is_enough(printed):
    symptom = Symptom(PANIC_SYMPTOM.text, schemaless=printed)
    trial, runs = await completed({"main.tf": EXAMPLE["main.tf"]}, lambda run: PANIC, symptom)
    field = "regex" if printed else "action"
    assert trial.assumed == [
        f"The CRD of Scrape is inferred from its objects; spec.endpoints[*].rules[*].{field} is schemaless."
    ]
    assert trial.reproduces and trial.files["crd.yaml"].startswith("# Inferred")
    assert [names_of("CustomResourceDefinition", run) for run in runs] == [["scrapes.example.com"]]


async def test_the_next_guess_is_tried_if_a_real_run_does_not_bear_the_model_out():
    symptom = Symptom(PANIC_SYMPTOM.text)
    trial, runs = await completed({"main.tf": EXAMPLE["main.tf"]}, panics_if_schemaless, symptom)
    assert trial.reproduces and len(runs) == 2
    assert trial.assumed[0].endswith("regex is schemaless.")


async def test_a_pasted_crd_is_not_inferred_again():
    trial, _ = await completed(EXAMPLE, panics_if_schemaless, PANIC_SYMPTOM, spec={"cluster": ["crd.yaml"]})
    assert (trial.reproduces, trial.assumed) == (True, [])
    assert trial.files["crd.yaml"] == EXAMPLE["crd.yaml"].decode()


async def test_an_inferred_crd_does_not_overwrite_that_of_another_kind():
    other = EXAMPLE["crd.yaml"].replace(b"crape", b"pare")
    files = {"main.tf": EXAMPLE["main.tf"], "crd.yaml": other}
    trial, runs = await completed(files, lambda run: PANIC, PANIC_SYMPTOM, spec={"cluster": ["crd.yaml"]})
    assert trial.files["crd.yaml"] == other.decode()
    assert names_of("CustomResourceDefinition", runs[0]) == ["scrapes.example.com", "spares.example.com"]


async def test_a_report_may_be_about_the_lack_of_a_crd():
    trial, runs = await completed({"main.tf": EXAMPLE["main.tf"]}, lambda run: None if has_crd(run) else BUG)
    assert (trial.reproduces, trial.assumed) == (True, [])
    assert "crd.yaml" not in trial.files
    assert [has_crd(run) for run in runs] == [True] * MAX_TRIED_GUESSES + [False]


async def test_a_namespace_is_added_unless_it_is_built_in_or_the_draft_creates_it():
    files = {
        "main.tf": CONFIG_MAP % "edge" + NAMESPACE % "own",
        "more.tf": (CONFIG_MAP % "own").replace('"a"', '"b"'),
        "objects.yaml": "{apiVersion: v1, kind: Service, metadata: {name: a, namespace: pasted}}\n---\n"
        "{apiVersion: v1, kind: Service, metadata: {name: a, namespace: kube-system}}\n",
    }
    trial, runs = await completed(files, lambda run: BUG, spec={"cluster": ["objects.yaml"]})
    assert trial.assumed == ["The namespace edge exists.", "The namespace pasted exists."]
    assert names_of("Namespace", runs[0]) == ["edge", "pasted"]
    assert yaml.safe_load(trial.files["repro.yaml"])["cluster"] == ["namespaces.yaml", "objects.yaml"]


@pytest.mark.parametrize(
    ("output", "seen", "unsupported"),
    [
        (None, "no error", False),
        ("Error: Something else\n", "Something else", False),
        ("Error: Unsupported Terraform Core version\n", "Unsupported Terraform Core version", True),
    ],
)
async def test_if_nothing_reproduces_the_likeliest_attempt_comes_back(output, seen, unsupported):
    trial, _ = await completed({"main.tf": EXAMPLE["main.tf"]}, lambda _: output, PANIC_SYMPTOM)
    assert (trial.reproduces, trial.unsupported) == (False, unsupported)
    assert trial.missing == [
        f"Whatever else the failure needs: a trial run gave {seen}",
        "The real CRD of Scrape, as crd.yaml.",
    ]
    assert "crd.yaml" in trial.files and yaml.safe_load(trial.files["repro.yaml"])["steps"] == ["plan"]


async def test_manifests_that_cannot_be_evaluated_are_still_tried():
    def model(experiment):
        raise OutOfScope("It is too odd.")

    trial, _ = await completed({"main.tf": EXAMPLE["main.tf"]}, lambda run: BUG, model=model)
    assert (trial.reproduces, trial.missing) == (True, ["Any CRD that the manifests need. It is too odd."])


async def test_an_error_of_validate_is_not_sought_in_a_plan():
    def world(run):
        return None if run.steps == ["validate"] else BUG

    trial, runs = await completed({"main.tf": CONFIG_MAP % "default"}, world, spec={"steps": ["validate"]})
    assert (trial.reproduces, len(runs)) == (False, 1)
