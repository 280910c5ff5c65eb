"""The GitHub Action and the GitLab recipe of docs/ci.md: linted, and run on a shallow clone.

The installed command takes the place of the steps that install it, and no step with `uses` is run.
"""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

from bench import services

ROOT = Path(__file__).parents[2]
ACTION = yaml.safe_load((ROOT / "action.yml").read_text())
STEPS = ACTION["runs"]["steps"]
WORKFLOW, RECIPE = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs/ci.md").read_text(), re.DOTALL)
CHANGING = (ROOT / "tests/inputs/silent-change/main.tf").read_text()
PLAIN = 'resource "terraform_data" "plain" { input = "a" }\n'


def run(*command, folder, environment=None):
    return subprocess.run(
        command, cwd=folder, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )


def git(folder, *arguments):
    identity = ("-c", "user.name=tfbisect", "-c", "user.email=tfbisect@example.com")
    ran = run("git", *identity, *arguments, folder=folder)
    assert ran.returncode == 0, ran.stdout
    return ran.stdout.strip()


@pytest.fixture(scope="module")
def linters(machine_settings, tmp_path_factory):
    return services.install(machine_settings, services.LINTERS, tmp_path_factory.mktemp("linters")) / "bin"


@pytest.fixture
def actionlint(linters, tmp_path):
    """Lints a workflow in a repository that has the action at its top."""
    git(tmp_path, "init")
    shutil.copy(ROOT / "action.yml", tmp_path)
    (tmp_path / ".github/workflows").mkdir(parents=True)

    def lint(workflow):
        (tmp_path / ".github/workflows/upgrade.yml").write_text(workflow)
        ran = run(linters / "actionlint", "-shellcheck", linters / "shellcheck", folder=tmp_path)
        return ran.returncode, ran.stdout

    return lint


@pytest.mark.real
def test_the_manuals_workflow_fits_the_action(actionlint):
    workflow = WORKFLOW.replace("OWNER/tfbisect@v0.1.0", "./")
    assert actionlint(workflow) == (0, "")
    assert 'input "folder" is not defined' in actionlint(workflow.replace("folders:", "folder:"))[1]


@pytest.mark.real
def test_the_actions_steps_pass_actionlint_and_shellcheck(actionlint, linters):
    """actionlint does not look into an action's steps, so it gets them as the steps of a workflow."""
    inputs = {name: {"type": "string"} for name in ACTION["inputs"]}
    job = {"runs-on": "ubuntu-latest", "steps": STEPS}
    workflow = yaml.safe_dump({"on": {"workflow_call": {"inputs": inputs}}, "jobs": {"steps": job}})
    assert actionlint(workflow) == (0, "")
    assert '"bass" is not defined' in actionlint(workflow.replace("inputs.base", "inputs.bass"))[1]
    assert "SC2086" in actionlint(workflow.replace("$FOLDERS", '$FOLDERS\\"$FOLDERS\\"'))[1]
    checked = run(linters / "shellcheck", "scripts/upgrade-gate", folder=ROOT)
    assert (checked.returncode, checked.stdout) == (0, "")


def test_every_script_names_its_shell_and_holds_no_expression():
    scripts = [step for step in STEPS if "run" in step]
    assert {step.get("shell") for step in scripts} == {"bash"}
    assert [step["id"] for step in scripts if "${{" in step["run"]] == []


class PullRequest:
    """A shallow clone of the merge of a branch that raises Terraform from 1.11.2 to 1.13.5."""

    def __init__(self, tfbisect):
        self.temp = tfbisect.folder / "runner temp"
        self.clone = tfbisect.folder / "work space"
        origin = tfbisect.folder / "origin"
        modules = {origin / "envs/data base": CHANGING, origin / "envs/plain one": PLAIN}
        for folder, text in modules.items():
            folder.mkdir(parents=True)
            (folder / "main.tf").write_text(text)
            (folder / ".terraform-version").write_text("1.11.2\n")
        git(origin, "init", "--initial-branch=main")
        git(origin, "add", ".")
        git(origin, "commit", "-m", "Start")
        self.base = git(origin, "rev-parse", "HEAD")
        git(origin, "switch", "--create", "renovate/terraform")
        for folder in modules:
            (folder / ".terraform-version").write_text("1.13.5\n")
        git(origin, "commit", "-am", "Raise Terraform")
        git(origin, "switch", "--create", "merge", "main")
        git(origin, "merge", "--no-ff", "--no-edit", "renovate/terraform")
        git(tfbisect.folder, "clone", "--depth=1", origin.as_uri(), self.clone)
        self.programs = self.temp / "tfbisect-venv/bin"
        self.programs.mkdir(parents=True)
        (self.programs / "tfbisect").symlink_to(tfbisect.program)
        self.environment = tfbisect.environment
        self.context = {}

    def on_github(self, event="pull_request", **inputs):
        """Runs the action's shell steps as a runner does. Returns the job's status and its summary."""
        summary, outputs = self.temp / "summary", self.temp / "outputs"
        summary.write_text("")
        self.context["github.event.before"] = self.base
        for name, declared in ACTION["inputs"].items():
            self.context[f"inputs.{name}"] = inputs.get(name, declared["default"])
        runner = {
            "GITHUB_ACTION_PATH": str(ROOT),
            "GITHUB_EVENT_NAME": event,
            "GITHUB_OUTPUT": str(outputs),
            "GITHUB_SHA": git(self.clone, "rev-parse", "origin/merge"),
            "GITHUB_STEP_SUMMARY": str(summary),
            "RUNNER_TEMP": str(self.temp),
        }
        status = 0
        for step in STEPS:
            if "run" not in step or step["id"] == "install" or (status and "if" not in step):
                continue
            outputs.write_text("")
            given = {name: self.context[text.strip("${ }")] for name, text in step.get("env", {}).items()}
            ran = self._bash(step["run"], runner | given)
            status = status or ran.returncode
            for line in outputs.read_text().splitlines():
                name, value = line.split("=", 1)
                self.context[f"steps.{step['id']}.outputs.{name}"] = value
        return status, summary.read_text()

    def on_gitlab(self, folders):
        """Runs the recipe's script. Returns the job's status and its artifact."""
        job = yaml.safe_load(RECIPE)["upgrade"]
        variables = {
            "CI_MERGE_REQUEST_DIFF_BASE_SHA": self.base,
            "FOLDERS": folders,
            "GATE_CHECKOUT": str(ROOT),
            "PATH": f"{self.programs}:{os.environ['PATH']}",
        }
        ran = self._bash("\n".join(job["script"]), variables)
        return ran.returncode, (self.clone / job["artifacts"]["paths"][0]).read_text()

    def _bash(self, script, variables):
        shell = ("bash", "--noprofile", "--norc", "-eo", "pipefail", "-c")
        ran = run(*shell, script, folder=self.clone, environment=self.environment | variables)
        print(ran.stdout)  # shown when a test fails
        return ran


@pytest.fixture
def pull_request(tfbisect):
    return PullRequest(tfbisect)


def test_a_safe_upgrade_passes(pull_request):
    status, summary = pull_request.on_github(folders="envs/plain one")
    assert status == 0
    assert "1.11.2 to 1.13.5" in summary
    assert git(pull_request.clone, "status", "--porcelain") == ""


def test_a_silent_change_fails_with_a_summary_and_a_cache_to_save(pull_request):
    status, summary = pull_request.on_github(folders="envs/data*/\n")
    assert status == 1
    assert "eu-west-1c" in summary
    assert "not complete" not in summary
    key, prefix = (
        pull_request.context[f"steps.{name}"] for name in ("binaries.outputs.key", "cache.outputs.prefix")
    )
    assert re.fullmatch(f"{prefix}[0-9a-f]{{16}}", key)


def test_the_gitlab_recipe_keeps_an_answer_and_a_refusal(pull_request):
    status, artifact = pull_request.on_gitlab("  envs/plain one \r\n\r\n--gone $HOME/*\r\n")
    assert status == 2
    assert "1.11.2 to 1.13.5" in artifact
    assert "--gone $HOME/* does not exist" in artifact


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"folders": "\n"}, "no folder is named"),
        ({"base": "gone"}, "the base gone could not be fetched"),
        ({"event": "pull_request_target"}, "this job has no default base"),
    ],
)
def test_a_refusal_is_the_summary(pull_request, given, message):
    status, summary = pull_request.on_github(**given)
    assert status == 2
    assert message in summary


def test_a_checkout_that_is_not_the_merge_needs_a_base(pull_request):
    git(pull_request.clone, "fetch", "--depth=1", "origin", "renovate/terraform")
    git(pull_request.clone, "switch", "--detach", "FETCH_HEAD")
    status, summary = pull_request.on_github()
    assert status == 2
    assert "this job has no default base" in summary


@pytest.mark.parametrize("given", [{"base": "origin/main"}, {"event": "push"}])
def test_a_named_base_and_the_commit_before_a_push_are_fetched(pull_request, given):
    """The answer for a new folder names the base, and costs no run."""
    shutil.copytree(pull_request.clone / "envs/plain one", pull_request.clone / "new")
    status, summary = pull_request.on_github(folders="new", **given)
    assert status == 0
    assert f"this root module is not in {pull_request.base}" in summary
