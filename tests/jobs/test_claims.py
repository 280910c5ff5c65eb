"""What a job may claim: gates, stored runs, mistakes in the input, and what reaches the pages."""

import itertools

import pytest

from bisect_service.domain.errors import Fault, InputError
from bisect_service.domain.experiment import Mode
from bisect_service.domain.transcript import Entry
from bisect_service.report.advice import standing
from bisect_service.report.compat import Compat
from bisect_service.report.summary import remarks
from bisect_service.repro.files.accept import accept, accept_files
from bisect_service.store import results
from tests.scripted import BUG, ScriptedServices, minor, play, repro_files

pytestmark = pytest.mark.engines("sqlite")

NO_VALUE = 'Error: No value for required variable\n\nThe root module input variable "env" is not set.'
NO_FILE = 'Error: Invalid function argument\n\nInvalid value: no file exists at "./a.txt"; this'
GONE = "Error: Plugin did not respond\n\nThe plugin encountered an error."
PANIC = (
    f"{GONE}\n\nStack trace from the terraform-provider-random plugin:\n\npanic: The bug\n\n"
    "goroutine 1 [running]:\nmain.create()\n"
)


def passes(task):
    return None


def recording(world, calls):
    return lambda task: calls.append(task) or world(task)


async def test_a_gate_runs_every_cell_afresh_after_a_real_init(database):
    await play(database, passes, kind="matrix", provider="3.14..3.16")

    def fails_at_init(task):
        return (
            (Entry(0, "terraform init", 1, "Error: No"),)
            if task.mode > Mode.FAST and minor(task) < 15
            else None
        )

    gate = await play(database, fails_at_init, kind="matrix", provider="3.14..3.16", check=True)
    assert [cell["verdict"] for cell in gate["cells"]] == ["other", "good", "good"]
    assert gate["stored_runs"] == 0


async def test_an_answer_says_how_many_of_its_runs_were_stored(database):
    first = await play(database, passes, kind="matrix", provider="3.15..3.16")
    again = await play(database, passes, kind="matrix", provider="3.15..3.17")
    assert (first["stored_runs"], remarks(first.typed)) == (0, [])
    assert remarks(again.typed) == ["Stored runs of earlier jobs: 2 of 3. `--fresh` makes them again."]


@pytest.mark.parametrize(
    ("text", "is_reused"),
    [
        ('output "a" { value = plantimestamp() }', False),
        ('output "a" { value = timestamp () }', False),
        ('locals { a = "test $(date +%s) -lt 5" }', False),
        ('locals {\n  date = "2020"\n  b = { "date" : "timestamp" }\n}', True),
    ],
)
async def test_runs_that_read_the_clock_serve_only_their_own_job(database, text, is_reused):
    files = repro_files() | {"more.tf": text.encode()}
    await play(database, passes, files, "run")
    assert (await play(database, lambda task: BUG, files, "run"))["verdict"] == (
        "good" if is_reused else "bad"
    )


@pytest.mark.parametrize("options", [{}, {"kind": "run"}, {"kind": "matrix", "provider": "all"}])
async def test_a_mistake_ends_the_job_after_one_run_and_is_no_known_bug(database, options):
    calls, files = [], repro_files("") | {"prod.tfvars": b'env = "prod"\n'}
    with pytest.raises(InputError, match=r'"env" has no value. It is set in prod.tfvars'):
        await play(database, recording(lambda task: NO_VALUE, calls), files, **options)
    assert len(calls) == 1
    assert await results.bug_counts(database, only_public=False) == {}


@pytest.mark.parametrize(
    ("printed", "cure"),
    [
        (NO_FILE, "reads ./a.txt, which is not in the repro"),
        (
            'Error: Error in function call\n\nCall to function "filesha256" failed: open dist/app.zip: '
            "no such file or directory.",
            "reads dist/app.zip, which is not in the repro",
        ),
        (
            "Error: local-exec provisioner error\n\nError running command 'aws s3 ls': exit status 127. "
            "Output: /bin/sh: line 1: aws: command not found",
            "a provisioner runs aws, which is neither",
        ),
        (
            'Error: Reference to undeclared input variable\n\nNo "nmae" is declared.',
            "every release should refuse",
        ),
        (
            "Error: Invalid value for input variable\n\nUnsuitable value: a number is required.",
            "should refuse",
        ),
        (
            "Error: Unable to find remote state\n\nNo stored state was found.",
            "a state that is not in the repro",
        ),
        ("Error: Required variable not set: env", "Set it in terraform.tfvars"),
        ("Error: No valid credential sources found\n\nPlease see the manual.", "no credentials"),
        (
            "Error: Error making request\n\ndial tcp: lookup charts.example.com on [::1]:53",
            "calls charts.example.com",
        ),
    ],
)
async def test_each_kind_of_mistake_has_its_cure_even_beside_another_symptom(database, printed, cure):
    with pytest.raises(InputError, match=cure):
        await play(database, lambda task: printed)


@pytest.mark.parametrize(
    ("printed", "spec", "more"),
    [
        (NO_VALUE, "symptom: No value for required variable", {}),
        (NO_VALUE, "", {"terraform.tfvars": b'env = "prod"'}),
        (NO_FILE, "", {"a.txt": b"here"}),
        ("Error: Failed\n\ndial tcp 127.0.0.1:80: connect: connection refused", "", {}),
        ("Error: local-exec provisioner error\n\nNo valid credential sources", "", {}),
    ],
)
async def test_an_error_that_only_looks_like_a_mistake_is_bisected(database, printed, spec, more):
    files = repro_files(spec) | more
    result = await play(
        database, lambda task: printed if minor(task) > 13 else None, files, axis="provider", quick=True
    )
    assert result["pin"]["version"] == "3.13.0"


@pytest.mark.parametrize(("spec", "is_listed"), [("", False), ("symptom: The bug", True)])
async def test_an_error_of_every_release_is_a_known_bug_only_if_it_is_the_symptom(database, spec, is_listed):
    result = await play(database, lambda task: BUG, repro_files(spec), quick=True)
    assert result["conclusion"] == "never-worked"
    assert bool(await results.bug_counts(database, only_public=False)) == is_listed


async def test_a_stand_in_may_be_why_nothing_passed_so_the_job_gives_no_verdict(database):
    secret = {"secret.tf": b'variable "pw" {\n  default   = "hunter2-Secret"\n  sensitive = true\n}\n'}
    files, _ = accept_files(repro_files("") | secret)
    with pytest.raises(InputError, match="No release passed, and the runs had stand-ins for pw"):
        await play(database, lambda task: BUG, files, quick=True)
    result = await play(
        database, lambda task: BUG if minor(task) > 13 else None, files, quick=True, fresh=True
    )
    assert result["pin"]["version"] == "3.13.0"


async def test_a_service_refuses_a_stored_repro_that_needs_a_private_file(database):
    private = {"env.tf": b'locals {\n  a = file(".env")\n}\n', ".env": b"TOKEN=abcdef123456\n"}
    files = dict(accept(repro_files() | private).files)
    with pytest.raises(InputError, match=r"\.env"):
        await play(database, passes, files, "run")


async def test_a_good_release_that_a_constraint_keeps_out_says_so(database):
    main = b'terraform {\n  required_version = "~> 1.5.0"\n}\nprovider "random" {\n  version = ">= 3.15"\n}\n'
    cell = await play(database, passes, {"main.tf": main}, "run", terraform="1.13.5")
    assert cell["verdict"] == "good"
    assert cell["notes"] == [
        'The required_version "~> 1.5.0" at main.tf:2 must be raised: it does not allow Terraform 1.13.5. '
        "The runs set it aside."
    ]
    result = await play(
        database, lambda task: BUG if minor(task) > 13 else None, {"main.tf": main + b"\n"}, quick=True
    )
    assert any('">= 3.15" at main.tf:5 must be changed' in note for note in result["notes"])


async def test_the_symptoms_words_in_a_step_that_passed_do_not_count(database):
    def world(task):
        plan = Entry(2, "terraform plan", 0, "~ input = x", drift=("update a_b.c",))
        return (Entry(1, "terraform apply", 0, "+ input = x"), *([plan] if minor(task) > 13 else []))

    files = repro_files("symptom: 'input ='\nsteps: [apply, converged]")
    assert (await play(database, world, files, axis="provider", quick=True))["pin"]["version"] == "3.13.0"


@pytest.mark.parametrize("spec", ["", "symptom: 'panic: The bug'"])
async def test_a_crash_that_became_an_error_and_at_times_loses_its_trace(database, spec):
    crashes = itertools.cycle([GONE, PANIC, PANIC])

    def world(task):
        return next(crashes) if minor(task) < 20 else "Error: Invalid length\n\nIt must be above 0."

    result = await play(database, world, repro_files(spec), axis="provider")
    assert result["summary"] == (
        "hashicorp/random crashes as far back as 3.0.0, and no longer crashes from 3.20.0, "
        "which gives an error: Invalid length: It must be above 0. Upgrade to 3.20.0 and mend what it says."
    )
    assert not any(line.startswith("Flaky") for line in remarks(result.typed))


async def test_a_crash_that_never_has_a_trace_is_still_a_bug(database):
    cell = await play(database, lambda task: GONE, repro_files(""), "run")
    assert (cell["verdict"], cell["outcome"], cell["runs"]) == ("bad", "crash", 4)


@pytest.mark.parametrize("spec", ["", "symptom: The bug"])
@pytest.mark.parametrize("lucky", ["3.15.0", "3.29.0"])
@pytest.mark.parametrize("how", ["fresh", "check"])
async def test_one_lucky_pass_does_not_erase_a_bug_from_the_pages(database, spec, lucky, how):
    files = repro_files(spec)
    await play(database, lambda task: BUG if minor(task) > 13 else None, files, axis="provider", quick=True)
    assert (await play(database, passes, files, "run", provider=lucky, **{how: True}))["verdict"] == "good"
    bugs = await results.histories_along(database, "hashicorp/random", only_public=False)
    assert bugs[0].marks[lucky][:2] == ("bad", "measured")
    assert standing(bugs[0])[1] == "fails on 3.29.0"
    assert Compat("hashicorp/random", bugs).upgrade("3.15.0", "3.29.0").lost == []


async def test_a_bug_stays_listed_under_the_provider_at_fault_whatever_runs_later(database):
    files = repro_files() | {"more.tf": b'resource "null_resource" "b" {}'}
    files["repro.yaml"] = b"reported: {providers: {null: 3.2.3, random: 3.15.0}}\nsymptom: The bug"

    def world(task):
        return BUG if task.toolset.version_of("hashicorp/random") in ("3.14.0", "3.15.0") else None

    await play(database, world, files, quick=True)
    await play(database, world, files, "run", terraform="1.5.7")
    assert await results.bug_counts(database, only_public=False) == {"hashicorp/random": 1}


async def test_a_provider_that_this_terraform_cannot_talk_to_is_not_taken_as_reported(database, monkeypatch):
    monkeypatch.setitem(
        ScriptedServices.lines, "hashicorp/null", ["1.0.0", "2.1.1", "2.1.2", "3.0.0", "3.2.3"]
    )

    def world(task):
        if task.toolset.version_of("hashicorp/null") >= "3":
            return "Error: provider.null: Incompatible API version with plugin."
        return None

    files = {"main.tf": b'resource "null_resource" "a" {}\nresource "random_pet" "a" {}'}
    result = await play(database, world, files)
    assert result["conclusion"] == "not-reproduced"
    assert result["reported"]["providers"] == {"hashicorp/null": "2.1.2", "hashicorp/random": "3.29.0"}
    assert any("so 2.1.2 was taken" in note for note in result["notes"])


async def test_a_job_needs_opentofus_list_only_if_it_names_opentofu(database, monkeypatch):
    listing = ScriptedServices.releases

    async def firewalled(shop, product, *arguments, **named):
        if product == "opentofu":
            raise Fault("could not list opentofu")
        return await listing(shop, product, *arguments, **named)

    monkeypatch.setattr(ScriptedServices, "releases", firewalled)
    result = await play(database, lambda task: BUG if minor(task) > 13 else None, quick=True)
    assert (result["conclusion"], result["opentofu"]) == ("regression", None)
    assert "The releases of OpenTofu could not be listed, so it was not compared." in result["notes"]
    with pytest.raises(Fault, match="could not list opentofu"):
        await play(database, passes, kind="matrix", terraform="1.10.2, tofu-all")


@pytest.mark.parametrize("spec", ["", "symptom: Invalid value for variable"])
async def test_a_failure_that_a_stand_in_causes_is_not_the_bug(database, spec):
    secret = b'variable "pin" {\n  sensitive = true\n  default   = "made-up-4711"\n}\n'
    files, _ = accept_files(repro_files(spec) | {"secret.tf": secret})
    printed = (
        'Error: Invalid value for variable\n\n  on secret.tf line 1:\n   1: variable "pin" {\n\nToo weak.'
    )
    with pytest.raises(InputError, match="stand-in for pin"):
        await play(database, lambda task: printed, files)
