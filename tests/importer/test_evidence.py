"""What may be claimed from a run's output."""

import pytest
import yaml

from bisect_service.domain.transcript import ChangedValue, Entry
from bisect_service.importer.draft import read_report
from bisect_service.importer.evidence import finding_of
from bisect_service.importer.releases import with_available_releases
from bisect_service.importer.trial import Trial
from bisect_service.repro.load import load_repro
from tests.importer.test_reading import PET, read

CODE = """locals {
  first = one(var.names)
}
resource "random_pet" "a" {
  prefix = local.first
  length = 2
}
"""
INVALID_INDEX = "The given key does not identify an element in this collection value."
NEW_VALUE = 'When applying changes to random_pet.a, provider "random" produced an unexpected new value: '
INCONSISTENT = "Provider produced inconsistent result after apply"


def error(summary, detail, line=6, type_="random_pet"):
    quoted = CODE.split("\n")[line - 1]
    snippet = f'  on main.tf line {line}, in resource "{type_}" "a":\n   {line}: {quoted}'
    return f"Error: {summary}\n\n{snippet}\n\n{detail}\n"


def finding(reported, printed, exit_code=None, **entry):
    draft = read_report(f"```\n{CODE}```\n### Actual Behavior\n```\n{reported}\n```")
    files = {**draft.files, "main.tf": CODE.encode()}
    run = Entry(1, "terraform plan", exit_code or int("Error" in printed), printed, **entry)
    return finding_of(Trial(files, load_repro(files), (run,)), draft.symptom)


@pytest.mark.parametrize(
    ("reported", "printed", "expected"),
    [
        (error("Invalid index", INVALID_INDEX), error("Invalid index", INVALID_INDEX), "same"),
        (
            error("Invalid index", INVALID_INDEX),
            error("Invalid index", "This value has no indices."),
            "other",
        ),
        (error("Invalid index", INVALID_INDEX), error("Bad key", INVALID_INDEX), "other"),
        (
            error("Invalid index", INVALID_INDEX),
            error("Invalid index", INVALID_INDEX, type_="random_id"),
            "other",
        ),
        # The line reads a placeholder, through a local.
        (error("Invalid index", INVALID_INDEX, 5), error("Invalid index", INVALID_INDEX, 5), "own"),
        (
            error(INCONSISTENT, NEW_VALUE + ".prefix: was null"),
            error(INCONSISTENT, NEW_VALUE + ".prefix: was null", 5),
            "same",
        ),
        (
            error(INCONSISTENT, NEW_VALUE + ".prefix: was null"),
            error(INCONSISTENT, NEW_VALUE + ".length: was null"),
            "other",
        ),
        (
            error("Unsupported argument", 'An argument named "length" is not expected here.'),
            error("Unsupported argument", 'An argument named "prefix" is not expected here.'),
            "other",
        ),
        (
            "Error: Invalid function argument",
            error(
                "Invalid function argument", 'Invalid value for "path" parameter: no file exists at "a.txt".'
            ),
            "own",
        ),
        (
            error("Stuck", 'Terraform cannot find the home of "rex" in /srv/pets at all.'),
            error("Stuck", 'OpenTofu cannot find the home of "fido" in /work at all.'),
            "same",
        ),
        ("", error("Invalid index", INVALID_INDEX), "untold"),
        ("", error("Invalid index", INVALID_INDEX, 5), "own"),
        ("", error("Unsupported argument", 'An argument named "length" is not expected here.'), "own"),
        (error('nodes "far-away" not found', ""), error('nodes "far-away" not found', ""), "own"),
        ("", "", "other"),
    ],
)
def test_an_error(reported, printed, expected):
    assert finding(reported, printed) == expected


@pytest.mark.parametrize(
    ("change", "attribute", "expected"),
    [
        ("update random_pet.a", "length", "same"),
        ("update random_pet.a", "prefix", "other"),
        ("update random_id.a", "length", "other"),
        ("replace random_pet.a", "length", "other"),
    ],
)
def test_a_drift(change, attribute, expected):
    plan = "  # random_pet.mine will be updated in-place\n      ~ length = 1 -> 2"
    values = (ChangedValue(change.split()[1], attribute, "1", "2"),)
    assert finding(plan, "", drift=(change,), values=values) == expected


LABELS = {"terraform": ["1.3.9", "1.5.7"], "hashicorp/random": ["3.1.0", "3.4.1", "3.6.0"]}


@pytest.mark.parametrize(
    ("said", "key", "expected"),
    [
        ("Terraform v1.4.2", "reported", {"terraform": "1.4.2"}),
        ("Terraform v0.10.7", "reported", {"terraform": "1.3.9"}),
        ("Terraform v1.5.7. Terraform 0.9.1 worked.", "good", None),
        ("random 3.4.1 fails, and 3.3.2 worked.", "good", {"providers": {"random": "3.3.2"}}),
        (
            "Steps to Reproduce\nApply with provider 3.3.2, upgrade the provider to 3.6.0, then plan.",
            "steps",
            [{"run": "apply", "providers": {"random": "3.1.0"}}, "plan"],
        ),
    ],
)
def test_versions_are_fitted_to_the_releases_that_there_are(said, key, expected):
    draft, _, before = read(f"{PET}\n{said}")
    files, notes = with_available_releases(draft.files, LABELS)
    assert yaml.safe_load(files["repro.yaml"]).get(key) == expected
    assert bool(notes) == (before[key] != expected)


@pytest.mark.parametrize(
    ("prose", "expected"),
    [
        (f"### Actual Behavior\nIt told me that {INVALID_INDEX.lower()} Odd.", "same"),
        ("### Actual Behavior\nThe given key does not work, and gives an invalid index.", "untold"),
        (f"### Expected Behavior\n{INVALID_INDEX}\n### Actual Behavior\nIt hangs.", "untold"),
    ],
)
def test_an_error_that_is_only_in_the_prose(prose, expected):
    draft = read_report(f"```\n{CODE}```\n{prose}")
    run = Entry(1, "terraform plan", 1, error("Invalid index", INVALID_INDEX))
    assert finding_of(Trial(draft.files, load_repro(draft.files), (run,)), draft.symptom) == expected
    assert "identify" not in repr(draft)


@pytest.mark.parametrize(
    ("function", "expected"), [("configs.loadModule", "same"), ("lang.(*Scope).Eval", "other")]
)
def test_a_common_panic_is_told_by_its_frame(function, expected):
    def crash(name):
        frames = ("logging.PanicHandler", name)
        stack = "".join(f"github.com/hashicorp/terraform/internal/{each}(0x1)\n\ta.go:1\n" for each in frames)
        return f"panic: runtime error: nil pointer dereference\n\ngoroutine 1 [running]:\n{stack}"

    assert finding(crash("configs.loadModule"), crash(function), exit_code=11) == expected


def test_a_drift_of_a_placeholder_is_not_the_reports():
    draft = read_report(PET.replace("2", "var.size") + "```\n  # random_pet.a will be updated in-place\n```")

    def of_change(attribute):
        values = (ChangedValue("random_pet.a", attribute, "1", "2"),)
        run = Entry(2, "terraform plan", 0, "", drift=("update random_pet.a",), values=values)
        return finding_of(Trial(draft.files, load_repro(draft.files), (run,)), draft.symptom)

    assert (of_change("length"), of_change("separator")) == ("other", "same")


@pytest.mark.parametrize(
    ("code", "actual", "is_claimed"),
    [
        (PET, "It succeeds.", True),
        (PET, "The plan succeeds, and the apply fails.", False),
        (PET + 'resource "datadog_monitor" "a" {}\n', "It succeeds.", False),
    ],
)
def test_a_pass_counts_only_where_the_whole_code_should_have_failed(code, actual, is_claimed):
    draft = read_report(f"{code}### Expected Behavior\nIt should fail.\n### Actual Behavior\n{actual}")
    run = Entry(1, "terraform plan", 0, "", expect="error")
    found = finding_of(Trial(draft.files, load_repro(draft.files), (run,)), draft.symptom)
    assert (found == "same") == is_claimed
