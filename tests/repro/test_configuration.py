import json
import random
from pathlib import Path

import pytest

from bisect_service.domain.errors import InputError, Place
from bisect_service.repro.files.folder import read_folder
from bisect_service.repro.load import load_repro

EXAMPLES = sorted(path.parent for path in (Path(__file__).parents[2] / "examples").glob("*/repro.yaml"))

PINNED = """\
locals { big = 1e3 } # é
terraform {
  required_version = "= 1.5.7"
  backend "s3" {
    bucket = "b"
  }
  required_providers {
    kubectl = { source = "Alekc/Kubectl", version = "~> 2.0" }
    random  = "3.1.0"
  }
}
provider "null" { version = 3.1 }
resource "null_resource" "a" { triggers = { version = "1", backend = "2" } }
variable "size" {}
module "m" { source = "./m" }
"""
CHILD = 'terraform {\n  required_version = ">= 1.2"\n}\n'


def module(source):
    return f'module "m" {{\n  source = "{source}"\n}}\n'


def requiring(name, source):
    return f'terraform {{\n  required_providers {{\n    {name} = {{ source = "{source}" }}\n  }}\n}}\n'


def stated(component):
    return [(constraint.text, str(constraint.place)) for constraint in component.constraints]


@pytest.mark.parametrize("folder", EXAMPLES, ids=lambda folder: folder.name)
def test_an_example_loads_unchanged_however_it_was_saved(folder):
    files, notes = read_folder(folder)
    repro = load_repro(files)
    assert repro.title and repro.symptom and repro.terraform.reported
    assert (notes, repro.notes) == ([], ())
    assert repro.experiment.cluster == bool(repro.kubernetes.reported)
    assert repro.experiment.files == {path: data for path, data in files.items() if path != "repro.yaml"}
    from_windows = {
        path: b"\xef\xbb\xbf" + data.replace(b"\n", b"\r\n")
        if not path.endswith((".tftpl", ".zip"))
        else data
        for path, data in reversed(files.items())
    }
    assert load_repro(from_windows) == repro
    assert load_repro(from_windows).experiment.digest == repro.experiment.digest


def test_constraints_and_backends_are_neutralised_in_place(load):
    repro = load(
        PINNED, None, {"m/a.tf": CHILD, "unreached/a.tf": CHILD + module("a/b/c"), "data": b"\xff\r\n"}
    )
    expected = PINNED.replace('backend "s3" {\n    bucket = "b"\n  }', "\n\n")
    for constraint in ('"= 1.5.7"', '"~> 2.0"', '"3.1.0"', "3.1"):
        expected = expected.replace(constraint, '">= 0"')
    assert repro.experiment.files == {
        "main.tf": expected.encode(),
        "m/a.tf": CHILD.replace("1.2", "0").encode(),
        "unreached/a.tf": (CHILD + module("a/b/c")).encode(),
        "data": b"\xff\r\n",
    }
    assert stated(repro.terraform) == [("= 1.5.7", "main.tf:3"), (">= 1.2", "m/a.tf:2")]
    assert {name: stated(provider) for name, provider in repro.providers.items()} == {
        "alekc/kubectl": [("~> 2.0", "main.tf:8")],
        "hashicorp/random": [("3.1.0", "main.tf:9")],
        "hashicorp/null": [("3.1", "main.tf:12")],
    }
    assert repro.providers["hashicorp/null"].first_use == Place("main.tf", 12)
    assert list(repro.sources) == ["m/a.tf", "main.tf"]
    assert repro.sources["m/a.tf"] == CHILD.encode()
    assert repro.experiment.has_modules


def test_json_follows_the_same_rules(load):
    settings = {
        "//": "é",
        "required_version": "1.5.7",
        "cloud": {"token": "t"},
        "required_providers": {"a": "1"},
    }
    document = {
        "terraform": [settings],
        "resource": [{"b_x": {"one": {}}}, {"c_x": {"two": [{"provider": "d.alias"}]}}],
        "variable": {"size": {}},
    }
    text = json.dumps(document, indent=1, ensure_ascii=False)
    repro = load(None, "steps: {run: plan, vars: {size: 1}}", {"main.tf.json": text})
    prepared = repro.experiment.files["main.tf.json"]
    neutral = {"//": None, "required_version": ">= 0", "required_providers": {"a": ">= 0"}}
    assert json.loads(prepared) == document | {"terraform": [neutral]}
    assert prepared.count(b"\n") == text.count("\n")
    assert list(repro.providers) == ["hashicorp/a", "hashicorp/b", "hashicorp/d"]
    assert stated(repro.terraform) == [("1.5.7", "main.tf.json:5")]
    assert repro.sources == {}


@pytest.mark.parametrize(
    ("main", "providers"),
    [
        ('resource "terraform_data" "a" {}\ndata "terraform_remote_state" "a" {}', []),
        (requiring("tf", "terraform.io/builtin/terraform"), []),
        ('data "http" "a" {}\nephemeral random_password a {}', ["hashicorp/http", "hashicorp/random"]),
        ('resource "google_a" "a" { provider = google-beta.west }', ["hashicorp/google-beta"]),
        ('resource "a_b" "a" { provider = "c.west" }', ["hashicorp/c"]),
        ('import {\n  to = random_id.a["k"]\n  id = "x"\n}', ["hashicorp/random"]),
        ("import {\n  to = google_a.a\n  provider = google-beta.west\n}", ["hashicorp/google-beta"]),
        ('import { to = a_b.c }\nresource "a_b" "c" { provider = d }', ["hashicorp/d"]),
        ("import { to = module.m.a_b.c }\nimport { to = terraform_data.a }", []),
        ('check "a" {\n  data "http" "a" {}\n}', ["hashicorp/http"]),
        (requiring("gh", "registry.opentofu.org/a/github") + 'resource "gh_a" "a" {}', ["a/github"]),
        ('# resource "a_b" "c" {}\nlocals {\n  a = <<E\nresource "d_e" "f" {}\nE\n}', []),
    ],
)
def test_providers_are_found(load, main, providers):
    repro = load(main)
    assert list(repro.providers) == providers
    assert repro.target == (providers[0] if len(providers) == 1 else None)


def test_an_import_in_json_uses_its_provider(load):
    imports = {"import": [{"to": "random_id.a", "id": "x"}, {"to": "${time_static.a}", "id": "x"}]}
    repro = load(None, None, {"main.tf.json": json.dumps(imports)})
    assert list(repro.providers) == ["hashicorp/random", "hashicorp/time"]


def test_a_short_name_finds_a_provider_in_any_namespace(load):
    assert (
        load(requiring("kubectl", "alekc/kubectl"), "reported: {providers: {kubectl: 2}}").target
        == "alekc/kubectl"
    )


def test_override_files_win(load):
    override = CHILD.replace("1.2", "1.9") + module("./m") + 'resource "a_b" "c" {}'
    main = CHILD + module("a/b/c") + 'resource "a_b" "c" { provider = d }'
    repro = load(main, None, {"a_override.tf": override, "m/a.tf": ""})
    assert stated(repro.terraform) == [(">= 1.9", "a_override.tf:2")]
    assert list(repro.providers) == ["hashicorp/d"]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (
            {"main.tf": module("terraform-aws-modules/vpc/aws")},
            "main.tf:2: the module 'terraform-aws-modules",
        ),
        (
            {"main.tf": module("git::https://me:pw@example.com/a?sshkey=k")},
            "'git::https://example.com/a' is remote",
        ),
        (
            {"main.tf": module("./m"), "m/a.tf": module("../../n")},
            "m/a.tf:2: the module '../../n' is outside",
        ),
        ({"main.tf": module("./modules/ap"), "modules/app/a.tf": ""}, "did you mean 'modules/app'?"),
        ({"main.tf": module("m"), "m/a.tf": ""}, "starts with ./"),
        ({"main.tf": requiring("a", "example.com/a/b")}, "main.tf:3: only public providers"),
        ({"main.tf": requiring("a", "a b")}, "not a provider source"),
        ({"main.tf": "# é".encode("utf-16")}, "main.tf:1: this is not UTF-8"),
        ({"main.tf": "a" + " " * 100_000}, "main.tf:1: this white space is past the limit"),
        ({"a.tf.json": '{\n"provider": {},\n}'}, "a.tf.json:3: invalid JSON"),
        ({"a.tf.json": "[" * 100_000}, "nests too deeply"),
        ({"a.auto.tfvars.json": "{\n'a'"}, "a.auto.tfvars.json:2: invalid JSON"),
        ({"main.tf": None, "infra/main.tf": ""}, "there are some in infra"),
        ({"main.tf": None, "main.tf.txt": ""}, "should main.tf.txt be renamed?"),
        ({"repro.yaml": "steps: {run: plan, overlay: v}", "v/main.tf/a": ""}, "both a file and a folder"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_errors(refusal, files, message):
    assert message in refusal(others=files)


def test_overlays_accumulate_and_reach_modules(load, refusal):
    others = {
        "m/a.tf": CHILD + module("../m") + 'resource "random_id" "a" {}',
        "v2/main.tf": module("./m") + 'variable "size" {}',
        "v2/.terraform.lock.hcl": "",
        "v3/m/a.tf": CHILD.replace("1.2", "1.9"),
    }
    steps = "[plan, {run: plan, overlay: v2/}, {run: plan, vars: {size: 1}}, {run: plan, overlay: ./v3}]"
    repro = load("", f"steps: {steps}", others)
    experiment = repro.experiment
    assert [sorted(step.write) for step in experiment.steps] == [[], ["m/a.tf", "main.tf"], [], ["m/a.tf"]]
    assert sorted(experiment.files) == ["m/a.tf", "main.tf", "v2/main.tf", "v3/m/a.tf"]
    assert b">= 1.2" in experiment.files["m/a.tf"]
    assert b'">= 0"' in experiment.steps[1].write["m/a.tf"]
    assert list(repro.providers) == ["hashicorp/random"]
    assert stated(repro.terraform) == [(">= 1.9", "v3/m/a.tf:2")]
    too_early = "steps: [{run: plan, vars: {size: 1}}, {run: plan, overlay: v2}]"
    assert "no variable 'size' at this step" in refusal("", too_early, others)


def test_test_files_reach_modules(load):
    test = 'run "a" {\n  module {\n    source = "./setup"\n  }\n}\n'
    repro = load(
        "", "steps: {command: test}", {"tests/a.tftest.hcl": test, "setup/a.tf": 'data "http" "a" {}'}
    )
    assert list(repro.providers) == ["hashicorp/http"]
    assert list(repro.sources) == ["main.tf", "setup/a.tf", "tests/a.tftest.hcl"]
    assert repro.experiment.has_modules


def test_opentofu_files(load):
    both = load(CHILD, None, {"main.tofu": CHILD})
    assert not both.needs_opentofu
    assert all(b'">= 0"' in data for data in both.experiment.files.values())
    assert load(None, None, {"main.tofu": ""}).needs_opentofu


def test_a_language_block_selects_opentofu_and_its_release(load):
    language = 'language {\n  compatible_with {\n    opentofu = "~> 1.12.0"\n    other = "1"\n  }\n}\n'
    repro = load(language + CHILD + module("./m"), None, {"m/a.tf": CHILD, "m/b.tofu": CHILD})
    assert repro.needs_opentofu
    assert stated(repro.terraform) == [("~> 1.12.0", "main.tf:3"), (">= 1.2", "m/b.tofu:2")]
    assert repro.experiment.files["main.tf"].startswith(language.replace("~> 1.12.0", ">= 0").encode())


@pytest.mark.parametrize("registry", ["terraform.io", "opentofu.org"])
def test_the_lock_file_reports_what_repro_yaml_does_not(load, registry):
    lock = "".join(
        f'provider "registry.{registry}/hashicorp/{name}" {{\n  version = "1.10"\n}}\n' for name in "abc"
    )
    repro = load(
        'provider "a" {}\nprovider "b" {}', "reported: {providers: {b: 2}}", {".terraform.lock.hcl": lock}
    )
    assert [(name, p.reported.text, str(p.reported.place)) for name, p in repro.providers.items()] == [
        ("hashicorp/b", "2", "repro.yaml:1"),
        ("hashicorp/a", "1.10", ".terraform.lock.hcl:2"),
    ]
    assert list(repro.experiment.files) == ["main.tf"]
    assert repro.needs_opentofu == (registry == "opentofu.org")


def test_a_missing_quote_or_brace_is_left_for_terraform_to_report(load):
    spec = "reported: {providers: {alekc/kubectl: 2, random: 3}}\nsteps: {run: plan, vars: {size: 1}}"
    for position in (at for at, character in enumerate(PINNED) if character in '"{}'):
        repro = load(PINNED[:position] + PINNED[position + 1 :], spec, {"m/a.tf": ""})
        assert repro.sources["main.tf"].count(b"\n") == PINNED.count("\n")
        assert repro.target == "alekc/kubectl"


def test_damaged_files_load_or_get_a_message(load):
    chance = random.Random(1)
    pieces = [*"{}[]\"'\n:=,-*&\\$é\0", "${", "<<E\n", "null", ""]
    spec = (
        "reported: {terraform: 1}\ncluster: [o.yaml]\nsteps:\n- {run: plan, vars: {size: [1]}, env: {A: b}}\n"
    )
    originals = {
        "main.tf": PINNED + 'provider "kubernetes" {\n  config_path = "${local.a}/b"\n  token = "t"\n}\n',
        "m/a.tf.json": '{"provider": {"helm": [{"kubernetes": {"config_paths": ["${var.a}"]}}]}}',
        "o.yaml": "apiVersion: v1\nkind: A\nmetadata: {name: a}\n",
        "repro.yaml": spec,
    }
    loaded = 0
    for _ in range(600):
        path = chance.choice(list(originals))
        text = originals[path]
        for _ in range(chance.randint(1, 3)):
            at = chance.randrange(len(text))
            text = text[:at] + chance.choice(pieces) + text[at + chance.randrange(4) :]
        try:
            repro = load(others=originals | {path: text})
        except InputError:
            continue
        loaded += 1
        main = text if path == "main.tf" else originals["main.tf"]
        assert repro.experiment.files["main.tf"].count(b"\n") == main.count("\n")
    assert loaded > 100
