import random
import sys
from collections import Counter
from pathlib import Path

import pytest
import yaml

from bisect_service.domain.errors import InputError
from bisect_service.importer.draft import read_report
from bisect_service.importer.schemas import candidates, schema_of_objects
from bisect_service.repro.load import load_repro

REPORTS = {path.stem: path.read_text() for path in (Path(__file__).parent / "reports").iterdir()}
PET = 'resource "random_pet" "a" {\n  length = 2\n}\n'


def read(text):
    draft = read_report(text)
    files = {path: data.decode() for path, data in draft.files.items()}
    return draft, files, yaml.safe_load(files["repro.yaml"])


@pytest.mark.parametrize("saved", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n")])
def test_an_unfenced_report_with_a_panic(saved):
    draft, files, spec = read(saved(REPORTS["panic-at-plan"]))
    assert spec == {
        "title": "The provider dies when a route has several matchers",
        "reported": {
            "terraform": "1.10.2",
            "providers": {"hashicorp/kubernetes": "2.35.1"},
            "kubernetes": "1.32.3",
        },
        "symptom": "panic: ElementKeyInt(0): can't use tftypes.Object",
        "steps": ["plan"],
    }
    assert not any(word in files["main.tf"] for word in ("aws", "c2VjcmV0", "someone", "..."))
    assert '"edge" # placeholder' in files["placeholders.tf"]
    assert 'variable "gate_name"' in files["placeholders.tf"]
    assert (draft.symptom.function, draft.symptom.schemaless, draft.missing) == (
        "morph.DeepUnknown",
        ("value",),
        [],
    )


def test_a_trace_at_read_time_becomes_apply_outside_write_plan():
    _, files, spec = read(REPORTS["panic-at-read"])
    assert spec["steps"] == ["apply", {"cluster": "live.yaml"}, "plan"]
    assert (spec["reported"]["providers"], spec["symptom"]) == (
        {"hashicorp/kubernetes": "2.30.0"},
        "panic: ElementKeyString(",
    )
    assert yaml.safe_load(files["live.yaml"])["metadata"] == {"name": "central", "namespace": "logging"}
    assert 'resource "kubernetes_namespace" "logging"' in files["placeholders.tf"]
    assert 'alias = "prod"' in files["placeholders.tf"]


def test_line_breaks_that_were_lost_come_back():
    _, files, spec = read(REPORTS["one-line"])
    assert (spec["symptom"], spec["steps"]) == ("GetResourceIdentitySchemas Not Implemented", ["validate"])
    assert "google" not in files["main.tf"]
    assert (
        '\n  sizes = { for name in ["a", "b"] : name => length(name) == 1 ? 1 : 2 }\n  tier = "a b = c"\n'
        in files["main.tf"]
    )


def test_files_named_by_comments_and_captions():
    module = '`modules/m/main.tf`:\n```\nvariable "size" {}\n```\n'
    root = '```go\n# main.tf\nvariable "n" {}\nmodule "m" {\n  source = "./modules/m"\n'
    root += "  size = var.n\n}\n\n// terraform.tfvars\nn = 3\n```\n"
    draft, files, _ = read(root + module)
    assert (files["terraform.tfvars"], files["modules/m/main.tf"]) == ("n = 3\n", 'variable "size" {}\n')
    assert draft.runnable and "default" not in files["main.tf"]


@pytest.mark.parametrize(
    ("error", "symptom"),
    [
        (
            '> Error: Invalid count argument\n>\n>   on a.tf line 9, in resource "random_pet" "quoted":\n>'
            '    9: resource "random_pet" "quoted" {\n',
            "Invalid count argument",
        ),
        (
            "```\n│ Error: Invalid value for variable\n│ \n│ The value at main.tf:4 is wrong: a list of\n│"
            " strings is needed in this place.\n```",
            "a list of strings is needed in this place",
        ),
        ('Error: namespace "team-7" has gone missing meanwhile\n', "has gone missing meanwhile"),
        (
            "panic: runtime error: index out of range [3] with length 2\n",
            "panic: runtime error: index out of range",
        ),
    ],
)
def test_a_symptom_has_none_of_the_reporters_names(error, symptom):
    _, files, spec = read(f"{PET}\n{error}")
    assert (spec["symptom"], files["main.tf"]) == (symptom, PET)


@pytest.mark.parametrize(
    ("rest", "steps"),
    [
        (
            "Steps to Reproduce\n1. `terraform plan`\n2. `terraform apply`\n3. `terraform destroy`",
            ["apply", "destroy"],
        ),
        (
            "Steps to Reproduce\nApply with provider 3.1.0, upgrade the provider to 3.4.1, then plan.",
            [{"run": "apply", "providers": {"random": "3.1.0"}}, "plan"],
        ),
        (
            '  # random_pet.a must be replaced\n-/+ resource "random_pet" "a" {\n    }',
            ["apply", {"run": "plan", "forbid": ["replace"]}],
        ),
        (
            PET.replace("2", "3")
            + "Steps to Reproduce\n1. terraform apply\n2. change the length\n3. terraform plan",
            ["apply", {"run": "plan", "overlay": "changed"}],
        ),
    ],
)
def test_steps_follow_what_the_report_lists(rest, steps):
    draft, _, spec = read(f"{PET}\n{rest}")
    assert spec["steps"] == steps and draft.runnable


def test_secrets_go_and_names_stay():
    secret = 'resource "kubernetes_secret" "db" {\n  data = { password = "%s" }\n}\n'
    variable = '\nvariable "api_token" {\n  type = string\n  default = "%s"\n}\n'
    assert read((secret + variable) % ("Hunter2", "xy-12"))[1]["main.tf"] == (secret + variable) % (
        "Aaaaaa1",
        "aa-11",
    )


def test_a_block_inside_another_stays_there():
    check = 'check "a" {\n  data "local_file" "b" {\n    filename = "b"\n  }\n}\n'
    assert read(check)[1]["main.tf"] == check


def test_what_is_lacking_is_named():
    calls = 'module "eks" {\n  source  = "acme/eks/aws"\n  version = "2.9.0"\n}\n'
    calls += 'locals {\n  a = file("${path.module}/a.json")\n}\n'
    draft, files, _ = read(
        calls + '{\n  "module": {"b": [{"source": "./parts/b", "name": "${var.name}"}]}\n}\n'
    )
    assert not draft.runnable and {"main.tf", "main.tf.json"} < files.keys()
    assert [each.partition(":")[0] for each in draft.missing[:3]] == [
        "The module acme/eks/aws 2.9.0",
        "The module ./parts/b",
        "The file a.json, which the configuration reads.",
    ]


@pytest.mark.parametrize(
    "text", ["", "It just crashes.", "```\nError: Oh\n```", 'resource "a_b" "c" {\n  d = 1']
)
def test_text_with_no_configuration(text):
    with pytest.raises(InputError, match="has no Terraform configuration"):
        read_report(text)


def test_any_text_gives_a_repro_or_a_message():
    rng = random.Random(7)
    lines = [line for text in REPORTS.values() for line in text.splitlines()]
    lines += [
        '"',
        "${",
        "}",
        "```",
        "<<EOT",
        "/*",
        "\0",
        "\ud800",
        "{",
        "# ../x.tf",
        "locals {",
        "data a b {",
        "kind: [",
        '{"module": 1}',
    ]
    endings = Counter()
    for _ in range(400):
        start = rng.randrange(len(lines))
        chosen = [
            line[: rng.randrange(200)] if rng.random() < 0.1 else line for line in lines[start : start + 50]
        ]
        for _ in range(rng.randrange(5)):
            chosen.insert(rng.randrange(len(chosen) + 1), rng.choice(lines[-14:]))
        try:
            draft = read_report(rng.choice("\n\n\n ").join(chosen))
        except InputError:
            endings["refused"] += 1
            continue
        if draft.runnable:
            assert load_repro(draft.files).experiment.steps
            endings["runnable"] += 1
        else:
            assert draft.missing
            endings["incomplete"] += 1
    assert endings.keys() == {"refused", "runnable", "incomplete"}


@pytest.mark.parametrize(
    "unit",
    [
        "locals {\n",
        PET.replace('"a"', '"a%d"'),
        "Error: a\n",
        "```\n",
        "locals { a%d = var.b } ",
        "It fails on v1.%d.0, not 2.0.\n",
        'module "m%d" {\n  a = module.b.c\n}\n',
        "### Actual Behavior\n`it cannot be done, and that is %d`\n",
    ],
)
def test_the_work_grows_in_step_with_the_text(unit):
    def calls(count):
        text, made = PET + "".join(unit % index if "%" in unit else unit for index in range(count)), []
        sys.setprofile(lambda *_: made.append(0))
        try:
            read_report(text)
        finally:
            sys.setprofile(None)
        return len(made)

    calls(1)  # the first reading also compiles patterns
    assert calls(400) < 5 * calls(100)


def test_a_schema_fits_every_object_and_the_printed_types_are_tried_first():
    objects = [
        {"spec": {"ports": [{"to": 80}, {"to": "web"}], "tags": {"a/b": "c"}}},
        {"spec": {"ratio": 0.5}},
    ]
    spec = schema_of_objects(objects)["properties"]["spec"]["properties"]
    assert spec["ports"]["items"]["properties"]["to"] == {"x-kubernetes-int-or-string": True}
    assert (spec["tags"]["additionalProperties"], spec["ratio"]) == ({"type": "string"}, {"type": "number"})
    assert [str(each) for each in next(candidates(objects, ["to"]))] == ["spec.ports[*].to is schemaless"]


def with_pasted_file(configuration, name):
    return f"```\n{configuration}```\n`{name}`:\n```\ntoken: CANARY\nmode: CANARY\n```\n"


@pytest.mark.parametrize("name", [".env", "app/.env.local", ".secrets/values.yaml", "kubeconfig.yaml"])
def test_a_draft_that_reads_a_private_file_lacks_it_and_does_not_run(name):
    draft, files, _ = read(with_pasted_file(f'locals {{\n  a = file("{name}")\n}}\n', name))
    assert sorted(files) == ["main.tf", "repro.yaml"] and "CANARY" not in repr(draft)
    assert draft.missing[0] == f"The file {name}: it is private, so put your own copy in the repro."
    assert not draft.runnable
    assert [note for note in draft.assumed if name in note] == []


def test_a_private_file_that_nothing_reads_is_left_out_and_not_missed():
    draft, files, _ = read(
        f"```\n# main.tf\n{PET}# values.yaml\na: 1\n# .env\nDB=CANARY\n```\nError: Oh dear\n"
    )
    assert (sorted(files), files["values.yaml"]) == (["main.tf", "repro.yaml", "values.yaml"], "a: 1\n")
    assert (draft.runnable, draft.missing) == (True, [])
    assert "CANARY" not in repr(draft) and any(".env" in note for note in draft.assumed)


def test_the_test_cluster_takes_the_place_of_a_pasted_kubeconfig():
    configuration = 'provider "kubernetes" {\n  config_path = "kubeconfig.yaml"\n}\n'
    configuration += 'data "kubernetes_all_namespaces" "a" {}\n'
    draft, files, _ = read(with_pasted_file(configuration, "kubeconfig.yaml"))
    assert draft.runnable and sorted(files) == ["main.tf", "repro.yaml"]
    assert b'config_path = "kubeconfig"' in load_repro(draft.files).experiment.files["main.tf"]


def test_a_placeholder_takes_the_place_of_what_the_report_leaves_out():
    draft, files, _ = read('resource "random_pet" "a" {\n  prefix = <redacted>\n  length = var.size\n}\n')
    assert 'prefix = "placeholder"' in files["main.tf"]
    assert "var.size is not declared; 1 takes its place." in draft.assumed


def test_a_report_about_google_runs_without_the_reporters_key():
    provider = 'provider "google" {\n  credentials = file("key.json")\n  project     = "acme"\n}\n'
    draft, files, _ = read(f'{provider}resource "google_pubsub_topic" "a" {{\n  name = "a"\n}}\n')
    assert draft.runnable and "key.json" not in files["main.tf"]
    assert '"acme"' in files["main.tf"] and "google_pubsub_topic" in files["main.tf"]
