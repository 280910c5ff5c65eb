"""The ways in which people write versions, steps, errors and files."""

import json
from pathlib import Path

import pytest

from tests.importer.test_reading import PET, read

REPORTS = Path(__file__).parents[1] / "inputs/reports"
FENCED = f"```hcl\n{PET}```\n"


def shared(name):
    return read((REPORTS / f"{name}.md").read_text())


def pinned(provider, version):
    return {"run": "apply", "providers": {provider: version}}


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("error-without-heading", {"symptom": "string must be expressed in octal numeric notation"}),
        ("same-summary-other-error", {"symptom": "error reading file for archival"}),
        (
            "versions-in-prose",
            {
                "reported": {
                    "terraform": "1.5.7",
                    "providers": {"hashicorp/kubernetes": "2.23.0"},
                    "kubernetes": "1.27",
                },
                "symptom": "the server could not find the requested resource",
                "steps": ["apply"],
                "good": None,
            },
        ),
        (
            "bare-provider-version",
            {"reported": {"terraform": "1.5.7", "providers": {"hashicorp/random": "3.4.3"}}},
        ),
        (
            "good-version-first",
            {
                "reported": {"terraform": "1.5.7", "providers": {"hashicorp/random": "3.4.1"}},
                "good": {"providers": {"random": "3.1.0"}},
                "steps": [pinned("random", "3.1.0"), {"run": "plan", "forbid": ["replace"]}],
            },
        ),
        ("provider-named-in-step", {"steps": [pinned("kubernetes", "2.11.0"), "converged"]}),
        ("version-in-comment", {"steps": ["apply"], "good": {"providers": {"random": "3.1.0"}}}),
        ("test-file", {"steps": [{"command": "test"}]}),
    ],
)
def test_what_a_report_says(name, expected):
    spec = shared(name)[2]
    assert {key: spec.get(key) for key in expected} == expected


@pytest.mark.parametrize(
    ("name", "path", "text"),
    [
        ("test-file", "tests/size.tftest.hcl", 'run "size"'),
        ("module-body", "picker/main.tf", 'output "first"'),
        ("replace-triggered-by", "placeholders.tf", 'resource "terraform_data" "schedule"'),
        ("missing-key", "placeholders.tf", 'resource "tls_private_key" "gate"'),
    ],
)
def test_where_code_goes(name, path, text):
    draft, files, _ = shared(name)
    assert text in files[path] and text not in files["main.tf"] and draft.runnable


@pytest.mark.parametrize(
    ("name", "missing"),
    [
        ("same-summary-other-error", ["The folder site/, which the configuration reads."]),
        ("missing-chart", ["The chart charts/shop/, which the configuration installs."]),
        ("provider-named-in-step", []),
    ],
)
def test_what_is_missing(name, missing):
    assert shared(name)[0].missing == missing


@pytest.mark.parametrize(
    ("said", "terraform", "provider", "good"),
    [
        ("We run TF 1.5.7 with random 3.4.3.", "1.5.7", "3.4.3", None),
        ("Terraform version: 14.3\nProvider version: 2.0.2", "0.14.3", "2.0.2", None),
        ("It broke when we went from 3.1.0 to 3.4.1", None, "3.4.1", {"providers": {"random": "3.1.0"}}),
        (
            "Version 3.5.0 of the provider fails. Reverting to v3.4.3 helps.",
            None,
            "3.5.0",
            {"providers": {"random": "3.4.3"}},
        ),
        ("Terraform v1.10.0 fails, but Terraform 1.9.8 works.", "1.10.0", None, {"terraform": "1.9.8"}),
        ("It does not work on Terraform 1.9.8.", "1.9.8", None, None),
        ("### OpenTofu Version\n```\n1.9.0-beta1\n```\nTerraform 1.5.7 is fine.", "tofu-1.9.0", None, None),
        (
            "Terraform v1.5.7\nHelm version: v3.9.2, chart 2.1.0, on 10.0.0.1 after 1.5 hours",
            "1.5.7",
            None,
            None,
        ),
        ("See https://example.com/compare/v3.1.0...v3.1.1", None, None, None),
    ],
)
def test_versions_in_words(said, terraform, provider, good):
    spec = read(f"{said}\n{FENCED}")[2]
    reported = spec.get("reported", {})
    assert (reported.get("terraform"), reported.get("providers", {}).get("hashicorp/random")) == (
        terraform,
        provider,
    )
    assert spec.get("good") == good


@pytest.mark.parametrize(
    ("said", "symptom"),
    [
        ("It dies with `panic: value is marked` at once.", "panic: value is marked"),
        ("I get “panic: index out of range” using a splat", "panic: index out of range"),
        (
            'It fails:\n\n> An argument named "length" is not expected here.',
            'An argument named "length" is not expected here',
        ),
        (
            "Error: the pet has wandered off again\n\nAny idea what I should do about this one?",
            "the pet has wandered off again",
        ),
        (
            "!!!!!!!!! OPENTOFU CRASH !!!!!!!!!\n\nno module for a call\n\ngoroutine 1",
            "panic: no module for a call",
        ),
        (
            "Why this warning?\n```\n[12:00] │ Warning: The pet is getting old\n│\n│   on a.tf line 1, in ch",
            "The pet is getting old",
        ),
        (
            "Error: Provider produced inconsistent result after apply\nWhen applying changes to random_pet.a,"
            ' provider "random" produced an unexpected new value: .length: was 2, but now 3.',
            ".length: was",
        ),
        (
            "```\nError: Provider produced inconsistent final plan\n\nWhen expanding the plan for rand",
            "Provider produced inconsistent final plan",
        ),
        ("### Expected Behavior\n```\nError: A pet needs a home\n```\n### Actual Behavior\nIt hangs.", None),
    ],
)
def test_errors_as_they_are_pasted(said, symptom):
    assert read(f"{FENCED}{said}")[2].get("symptom") == symptom


@pytest.mark.parametrize(
    ("said", "steps"),
    [
        ("The pet has a perpetual diff.", ["apply", "converged"]),
        (
            "Steps to Reproduce\n1. `terraform apply` using `hashicorp/random v3.1.0`\n"
            "2. `terraform plan` using `hashicorp/random v3.4.1`",
            [pinned("random", "3.1.0"), "plan"],
        ),
        (
            "Steps to Reproduce\n1. terraform apply\n2. terraform taint random_pet.a\n3. terraform apply",
            ["apply", {"command": "taint random_pet.a"}, "apply"],
        ),
        (
            "### Expected Behavior\nIt should fail.\n### Actual Behavior\nIt does not fail.\n"
            "### Steps to Reproduce\n`terraform validate`",
            [{"run": "validate", "expect": "error"}],
        ),
    ],
)
def test_steps_in_words(said, steps):
    assert read(f"{FENCED}{said}")[2]["steps"] == steps


@pytest.mark.parametrize(
    ("change", "before", "after"),
    [("Change it from `2` to `5`", 2, 5), ("Change it from 1 to 2", 1, 2), ("Update the length", 2, 3)],
)
def test_an_edit_in_words(change, before, after):
    _, files, spec = read(f"{FENCED}Steps to Reproduce\n1. terraform apply\n2. {change}\n3. terraform apply")
    assert spec["steps"] == ["apply", {"run": "apply", "overlay": "changed"}]
    assert (files["main.tf"], files["changed/main.tf"]) == (
        PET.replace("2", str(before)),
        PET.replace("2", str(after)),
    )


def test_a_placeholder_has_its_declared_type():
    type_ = "map(object({ port = number, open = bool, zones = set(string), note = optional(string) }))"
    _, files, _ = read(f'variable "rules" {{\n  type = {type_}\n}}\n{PET}')
    assert 'default = {"a": {"port": 1, "open": true, "zones": ["zone"]}} # placeholder' in files["main.tf"]


def test_a_placeholder_suits_its_use():
    pets = 'resource "random_pet" "a" {\n  for_each = var.pets\n  length = each.value.size\n}\n'
    assert '{"a": {"size": 1}}' in read(pets)[1]["placeholders.tf"]


@pytest.mark.parametrize(
    ("source", "caption", "folder"),
    [
        ("../shared/pet", "`modules/pet/main.tf`\n", "modules/pet"),
        ("git::https://example.com/pet.git", "The module:\n", "modules/m"),
        ("./pet", None, "pet"),
    ],
)
def test_a_modules_body_meets_its_call(source, caption, folder):
    call, body = f'module "m" {{\n  source = "{source}"\n  size = 1\n}}\n', 'variable "size" {}\n'
    between = "" if caption is None else f"```\n{caption}```\n"
    draft, files, _ = read(f"```\n{call}{between}{body}```")
    assert files[f"{folder}/main.tf"] == body and f'"./{folder}"' in files["main.tf"] and draft.runnable


def test_a_missing_module_beside_other_code_is_left_out_and_named():
    call = 'module "net" {\n  source = "acme/net/aws"\n}\n'
    draft, files, _ = read(call + 'resource "random_pet" "a" {\n  prefix = module.net.name\n}\n')
    assert draft.runnable and draft.missing[0].startswith("The module acme/net/aws, and its call")
    assert "prefix = local.computed_module_net_name" in files["main.tf"]


def test_a_block_that_lost_its_last_brace_in_a_closed_fence():
    assert read(f"```\n{PET[:-2]}```")[1]["main.tf"] == PET


def saved(body, *comments):
    return json.dumps(
        {"title": "Pets run off", "body": body, "comments": [{"author": {}, "body": c} for c in comments]}
    )


@pytest.mark.parametrize("as_saved", [str, lambda text: "\ufeff" + text.replace("\\n", "\\r\\n")])
def test_an_issue_as_gh_prints_it(as_saved):
    draft, files, spec = read(
        as_saved(saved(f"Terraform v1.5.7\n{FENCED}", "On Terraform v1.9.8:\nError: Another thing"))
    )
    assert (spec["title"], spec["reported"], files["main.tf"]) == (
        "Pets run off",
        {"terraform": "1.5.7"},
        PET,
    )
    assert "symptom" not in spec and draft.runnable


@pytest.mark.parametrize("own", ["", '```\nmodule "m" {\n  source = "./mine"\n}\n```\n'])
def test_code_comes_from_a_comment_if_the_bodys_cannot_run(own):
    draft, files, spec = read(saved(f"Terraform v1.5.7\n{own}Error: The pet has run off", "Me too.", FENCED))
    assert (files["main.tf"], spec["symptom"], spec["reported"]) == (
        PET,
        "The pet has run off",
        {"terraform": "1.5.7"},
    )
    assert "that of a comment is used" in draft.assumed[0]


def test_a_provider_whose_function_is_called_is_required():
    files = read('output "a" {\n  value = provider::time::rfc3339_parse("x")\n}\n')[1]
    assert 'time = { source = "hashicorp/time" }' in files["placeholders.tf"]


def test_a_block_in_single_backticks_and_a_command_in_the_title():
    _, files, spec = read(f"# Crash on tofu providers schema -json\n`{PET}`")
    assert (files["main.tf"], spec["steps"]) == (PET, [{"command": "providers schema -json"}])


def test_a_test_file_alone_lacks_its_configuration():
    draft = read('```\nrun "a" {\n  command = plan\n}\n```')[0]
    assert not draft.runnable and draft.missing[0] == "The configuration that the test file tests."


@pytest.mark.parametrize(("said", "release"), [("OpenTofu v1.11.0-rc2", "tofu-1.11.0"), ("", "tofu-latest")])
def test_a_report_that_runs_tofu_is_about_opentofu(said, release):
    spec = read(f"{FENCED}{said}\n`tofu validate` fails.")[2]
    assert (spec["reported"], spec["steps"]) == ({"terraform": release}, ["validate"])


def test_variables_come_from_the_listed_commands():
    steps = "Steps to Reproduce\nterraform apply -var size=1\nterraform apply -var 'size=9' -var name=\"a b\""
    files = read(PET.replace("2", "var.size") + steps)[1]
    assert (
        files["steps.auto.tfvars"] == 'size = "9"\nname = "a b"\n'
        and "default" not in files["placeholders.tf"]
    )


def test_a_warning_that_the_reporter_does_not_speak_of_is_not_the_failure():
    assert (
        "symptom"
        not in read(f"{FENCED}It hangs.\n```\n│ Warning: This argument is not for use any more\n```")[2]
    )
