"""What a command prints while its job runs, and the command that it suggests afterwards."""

import shlex
import subprocess

import click
import pytest

from bisect_service.cli.main import tfbisect
from bisect_service.cli.next_command import next_command
from bisect_service.cli.progress import Progress
from bisect_service.cli.render import echo_answer
from bisect_service.domain.documents import to_json
from bisect_service.domain.errors import Fault
from bisect_service.domain.options import Options
from bisect_service.domain.trials import Trial
from bisect_service.report.activity import activity
from bisect_service.store import jobs, tasks
from tests.scripted import BUG, minor, perform, play, repro_files, start
from tests.upgrade.test_planning import changes, is_after_apply, quiet, updating

pytestmark = pytest.mark.engines("sqlite")
TWO_PROVIDERS = repro_files() | {"more.tf": b'resource "null_resource" "b" {}\n'}


def regression(task):
    [random] = [each for each in task.toolset.providers if each.product == "hashicorp/random"]
    return BUG if 12 <= int(random.version.split(".")[1]) <= 22 else None


async def follow(database, world, options):
    """Gives a log each state of a job, and returns what the job said that it was doing."""
    log, doing = Progress(as_lines=True), []
    job_id = await start(database, repro_files(), options)
    while task := await tasks.claim(database, 60, job_id):
        progress = (await jobs.get(database, job_id)).progress
        log.update(progress)
        doing.append(activity(progress))
        await perform(database, task, world)
    return doing


async def test_the_log_of_a_bisect_has_a_line_for_each_finding(database, capsys):
    doing = await follow(database, regression, Options("bisect"))
    *phases, edges = capsys.readouterr().err.splitlines()
    assert phases == [
        "Reproducing with Terraform 1.10.2, hashicorp/random 3.15.0.",
        "Reproduced: The bug: It broke.",
        "Searching 30 releases of hashicorp/random.",
        "Searching 6 releases of Terraform.",
    ]
    assert edges.startswith("Provisional: hashicorp/random broke in 3.12.0, fixed in 3.23.0")
    assert len(doing) > 20
    assert doing[-1] == f"Searching hashicorp/random and Terraform: {len(doing) - 1} runs so far"


async def test_the_log_of_a_matrix_names_each_failure_once_and_only_what_varies(database, capsys):
    def world(task):
        if minor(task) == 3:
            raise Fault("could not download")
        return "Error: Odd \x1b[2J" if minor(task) == 5 else regression(task)

    await follow(database, world, Options("matrix", provider="all"))
    assert sorted(capsys.readouterr().err.splitlines()) == [
        "Bad with hashicorp/random 3.15.0: The bug: It broke.",
        "Could not run hashicorp/random 3.3.0: could not download",
        "Other with hashicorp/random 3.5.0: fails differently: Odd",
        "Running 30 cells.",
    ]


def always(task):
    return BUG


def never(task):
    return None


def from_terraform_1_10(task):
    return BUG if task.toolset.terraform.numbers >= (1, 10) else None


@pytest.mark.parametrize(
    ("line", "world", "files", "suggested"),
    [
        ("bisect r --quick", regression, None, "run r --provider 3.23.0"),
        ("bisect r --quick", regression, TWO_PROVIDERS, "run r --provider 3.23.0 --target hashicorp/random"),
        ("bisect r --axis terraform --plain", from_terraform_1_10, None, "run r --terraform 1.9.8 --plain"),
        ("bisect r --axis terraform", regression, None, "bisect r"),
        ("bisect r --quick", always, None, "reduce r -o reduced"),
        ("bisect r", never, None, "matrix r --provider all"),
        ("bisect r", lambda task: "Error: Odd", None, None),
        ("run r", regression, None, "bisect r"),
        ("run r --provider 3.14.0", regression, None, None),
        ("matrix r --provider 3.11..3.13", regression, None, "run r --provider 3.12.0"),
        ("matrix r --terraform 1.9.8,tofu-1.9.1", always, None, "run r --terraform 1.9.8"),
        ("matrix r --provider 3.1.0", regression, None, None),
    ],
)
async def test_the_next_command_stands_above_the_answer(database, capsys, line, world, files, suggested):
    kind, *arguments = line.split()
    running = tfbisect.commands[kind].make_context(kind, arguments)
    names = ("axis", "quick", "plain", "provider", "terraform")
    options = {name: running.params[name] for name in names if running.params.get(name)}
    result = await play(database, world, files, kind, **options)
    with running:
        echo_answer(result.typed)
    *above, answer = capsys.readouterr().out.splitlines()
    assert answer == result["summary"]
    shown = [each.removeprefix("Next: tfbisect ") for each in above if each.startswith("Next:")]
    assert shown == ([suggested] if suggested else [])
    for command in shown:
        name, *words = shlex.split(command)
        assert isinstance(tfbisect.commands[name].make_context(name, words), click.Context)


def updated_from(first_bad):
    def world(task):
        is_updated = is_after_apply(task) and minor(task) >= first_bad
        return to_json(updating("random_pet.a") if is_updated else quiet(task))

    return world


@pytest.mark.parametrize(
    ("first_bad", "line", "suggested"),
    [
        (17, "r", "upgrade r --to terraform=1.13.5 --to hashicorp/random=3.16.0"),
        (16, "r --to random=3.17.0 --var-file a", "nightly add r --upgrade --var-file a"),
        (17, "r s", None),
        (99, "r --from random=3.14.0", "nightly add r --upgrade --from random=3.14.0"),
        (99, "r --from main", None),
        (
            17,
            "r --from main",
            "upgrade r --from terraform=1.10.2 --from hashicorp/random=3.15.0 "
            "--to terraform=1.13.5 --to hashicorp/random=3.16.0",
        ),
    ],
)
async def test_the_next_command_after_an_upgrade(database, first_bad, line, suggested):
    typed = tfbisect.commands["upgrade"].make_context("upgrade", line.split()).params
    result = await play(database, updated_from(first_bad), kind="upgrade", to_versions=typed["new"])
    assert next_command(result.typed, typed) == (suggested and f"tfbisect {suggested}")


async def test_the_next_command_holds_nothing_back_for_a_diff_that_one_apply_clears(database):
    def world(task):
        filled_in = changes(("random_pet.a", "update", {"size": None}, {"size": 1}))
        return to_json(
            Trial(filled_in, changes_again={}) if is_after_apply(task) and minor(task) > 20 else quiet(task)
        )

    result = await play(database, world, kind="upgrade")
    assert result["summary"].endswith("One apply clears it.")
    assert next_command(result.typed, {"roots": ["r"]}) == "tfbisect nightly add r --upgrade"


async def test_the_next_command_is_safe_to_paste(database, tmp_path):
    result = (await play(database, regression, kind="run")).typed
    folder = "it's  $(echo a) `echo b`; *"
    command = next_command(result, {"repro": folder, "server": "http://me:hunter2@127.0.0.1:1"})
    said = subprocess.run(["sh", "-c", f"printf '%s\\n' {command}"], cwd=tmp_path, capture_output=True)
    assert said.stdout.decode().splitlines() == [
        "tfbisect",
        "bisect",
        folder,
        "--server",
        "http://127.0.0.1:1",
    ]
    assert next_command(result, {"repro": "-r"}) == "tfbisect bisect ./-r"
    assert next_command(result, {"repro": "a\x1b[2J"}) is None
    assert next_command(result, {"repro": "r", "provider_binary": tmp_path}) is None
