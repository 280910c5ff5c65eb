"""The command on a repository as it stands, whose remote modules are on loopback."""

import io
import json
import shutil
import subprocess
import tarfile
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from tests.end_to_end.test_secrets import all_that_is_kept

INPUTS = Path(__file__).parents[1] / "inputs"
TOKEN = "made-up-Registry7token"
PASSWORD = "made-up-Ledger9password"
ON_1_9 = ("--bad", "terraform=1.9.8")


def write(folder, files):
    for path, text in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(text)


def git(folder, *arguments):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
    subprocess.run(["git", *identity, *arguments], cwd=folder, check=True, capture_output=True)


def snapshot(folder):
    return {path: path.lstat().st_mtime_ns for path in folder.rglob("*")}


def printed(result):
    return "\n".join(entry["output"] for entry in result["output"])


def test_a_monorepo_needs_no_editing(tfbisect):
    top = shutil.copytree(INPUTS / "monorepo", tfbisect.folder / "monorepo")
    records = [
        {"Key": "naming", "Source": "modules.invalid/acme/naming/null", "Version": "1.4.0"},
        {"Key": "owners", "Source": "git::https://git.invalid/owners.git?ref=v2"},
    ]
    installed = {"Modules": [each | {"Dir": f".terraform/modules/{each['Key']}"} for each in records]}
    ignored = {
        "secrets.tfvars": f'password = "{PASSWORD}"\n',
        ".terraform/modules/modules.json": json.dumps(installed),
        ".terraform/modules/naming/main.tf": 'output "prefix" { value = "ledger" }\n',
        ".terraform/modules/owners/main.tf": 'output "team" { value = "accounts" }\n',
    }
    write(top / "envs/prod", ignored)
    write(top, {".gitignore": ".terraform/\nsecrets.tfvars\n", ".terraform-version": "1.9.8\n"})
    git(top, "init")
    before = snapshot(top)
    variables = ("--var-file", "prod.tfvars", "--var-file", "secrets.tfvars")
    result = tfbisect.json("bisect", "monorepo/envs/prod", *variables, "--quick", "--axis", "provider")
    assert result["summary"].startswith("Regression in hashicorp/helm: broke in 3.0.0")
    assert result["pin"] == {"axis": "provider", "component": "hashicorp/helm", "version": "2.17.0"}
    assert snapshot(top) == before
    assert (
        "The value of password at envs/prod/secrets.tfvars:1 was stored only as a stand-in."
        in result["notes"]
    )


def test_variables_reach_every_command_in_terraforms_order(tfbisect, shared_server):
    declared = (
        "".join(f'variable "{name}" {{}}\n' for name in "abcd") + 'variable "e" { type = list(number) }\n'
    )
    value = '"${var.a} ${var.b} ${var.c} ${var.d} ${sum(var.e)} ${module.m.text}"'
    files = {
        ".git/HEAD": "",
        "modules/m/main.tf": 'output "text" { value = file("${path.module}/a.txt") }',
        "modules/m/a.txt": "reached",
        "live/main.tf": declared + 'module "m" { source = "../modules/m" }\n',
        "live/outputs.tf": f'output "all" {{ value = {value} }}\n',
        "live/z.auto.tfvars": 'a = "auto"\nb = "auto"\n',
        "live/y.tfvars": '\ufeffb = "first"\r\nc = "first"\r\n',
        "vars/x.tfvars.json": '{"c": "second", "d": "second"}',
        "live/repro.yaml": "steps: [plan, apply, {command: refresh}, {run: plan, vars: {d: step}}]",
    }
    options = [
        "--var-file",
        "y.tfvars",
        "--var-file",
        "repro/vars/x.tfvars.json",
        "--var",
        'd=${a}="',
        "--var",
        "e=[1, 2]",
    ]
    result = tfbisect.json(
        "run", f"{tfbisect.repro(files)}/live", *options, *ON_1_9, "--server", shared_server
    )
    assert result["verdict"] == "good"
    assert 'all = "auto first second ${a}=\\" 3 reached"' in printed(result)
    assert '-> "auto first second step 3 reached"' in printed(result)


class Modules(SimpleHTTPRequestHandler):
    """Serves a folder as a git repository, and as a registry that wants a token."""

    def do_GET(self):
        if self.path.startswith("/v1/") and self.headers["Authorization"] != f"Bearer {TOKEN}":
            self.send_error(401)
        elif self.path.endswith("/download"):
            self.send_response(204)
            self.send_header("X-Terraform-Get", f"/{self.path.split('/')[-2]}.tar.gz")
            self.end_headers()
        else:
            super().do_GET()

    def log_message(self, *arguments):
        pass


@pytest.fixture
def modules(tfbisect):
    """The address of a git repository, beside a registry that the user's own settings know."""
    served = tfbisect.folder / "served"
    write(served / "work", {"sub/main.tf": 'output "text" { value = "from git" }\n'})
    for command in ("init", "add .", "commit -m first", "tag v1", "clone --bare . ../tags.git"):
        git(served / "work", *command.split())
    git(served / "tags.git", "update-server-info")
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Modules, directory=served)) as server:
        address = f"http://127.0.0.1:{server.server_port}"
        repository = f"git::{address}/tags.git//sub?ref=v1"
        releases = ["1.0.0", "1.1.0", "2.0.0"]
        listed = {"modules": [{"versions": [{"version": each} for each in releases]}]}
        write(served, {"v1/acme/label/null/versions": json.dumps(listed)})
        for version in releases:
            text = 'terraform { required_version = "~> 1.9.0" }\n'
            text += f'module "tags" {{ source = "{repository}" }}\n'
            text += f'output "text" {{ value = "{version} ${{module.tags.text}}" }}\n'
            with tarfile.open(served / f"{version}.tar.gz", "w:gz") as archive:
                member = tarfile.TarInfo("main.tf")
                member.size = len(text)
                archive.addfile(member, io.BytesIO(text.encode()))
        settings = f'host "modules.invalid" {{\n  services = {{ "modules.v1" = "{address}/v1/" }}\n}}\n'
        write(tfbisect.folder, {"settings.tfrc": settings})
        tfbisect.environment["TF_CLI_CONFIG_FILE"] = str(tfbisect.folder / "settings.tfrc")
        thread = threading.Thread(target=server.serve_forever)
        thread.start()
        yield address
        server.shutdown()
        thread.join()


LABEL = 'module "label" {\n  source  = "modules.invalid/acme/label/null"\n  version = "~> 1.1"\n}\n'


def test_a_stale_module_is_fetched_with_the_users_token(tfbisect, modules):
    record = {"Key": "label", "Source": "modules.invalid/acme/label/null", "Version": "1.0.0"}
    files = {
        "main.tf": LABEL + 'output "text" { value = module.label.text }\n',
        "variables.tf": 'variable "password" { sensitive = true }\n',
        ".terraform/modules/modules.json": json.dumps(
            {"Modules": [record | {"Dir": ".terraform/modules/label"}]}
        ),
        ".terraform/modules/label/main.tf": 'output "text" { value = "stale" }\n',
    }
    repro = tfbisect.repro(files)
    before = snapshot(tfbisect.folder / repro)
    tfbisect.environment["TF_TOKEN_modules_invalid"] = TOKEN
    result = tfbisect.json("run", repro, *ON_1_9, "--var", f"password={PASSWORD}")
    assert 'text = "1.1.0 from git"' in printed(result)
    assert any(
        "is stale in .terraform/modules, so version 1.1.0 was fetched" in note for note in result["notes"]
    )
    assert snapshot(tfbisect.folder / repro) == before
    kept = all_that_is_kept(tfbisect)
    assert TOKEN.encode() not in kept and PASSWORD.encode() not in kept


def test_every_module_that_cannot_be_fetched_is_named_once(tfbisect, modules):
    address = modules.replace("//", f"//me:{PASSWORD}@")
    calls = "".join(f'module "{name}" {{ source = "git::{address}/gone.git" }}\n' for name in "abc")
    repro = tfbisect.repro({"main.tf": LABEL + calls})
    errors = tfbisect("run", repro, "--var-file", "a.tfvars", status=2)[1]
    heading, var_file, registry, repository = errors.splitlines()
    assert (heading, "'a.tfvars'" in var_file) == ("tfbisect: 3 things are wrong:", True)
    assert "main.tf:2" in registry and "401" in registry
    assert "main.tf:5" in repository and "not found" in repository
    assert PASSWORD not in errors


def test_one_job_crosses_a_change_of_syntax(tfbisect):
    folder = shutil.copytree(INPUTS / "older-syntax", tfbisect.folder / "repro")
    older = (folder / "main.tf").read_text().replace("kubernetes = {", "kubernetes {")
    spec = (folder / "repro.yaml").read_text() + 'overlays: [{overlay: helm2, providers: {helm: "< 3"}}]\n'
    write(folder, {"helm2/main.tf": older, "repro.yaml": spec})
    result = tfbisect.json("matrix", "repro", "--provider", "2.17.0,3.0.2")
    verdicts = {cell["providers"]["hashicorp/helm"]: cell["verdict"] for cell in result["cells"]}
    assert verdicts == {"2.17.0": "good", "3.0.2": "bad"}
    assert "Runs on hashicorp/helm < 3 use the files in helm2." in result["notes"]


def test_a_pinned_step_alone_gets_its_releases_overlay(tfbisect, shared_server):
    files = {
        "main.tf": 'output "a" { value = "new" }\n',
        "old/main.tf": 'output "a" { value = local.a }\n',
        "old/more.tf": 'locals { a = "old" }\noutput "b" { value = "gone" }\n',
        "repro.yaml": "steps: [{run: apply, terraform: 1.5.7}, plan]\n"
        'overlays: {overlay: old, terraform: "< 1.6"}',
    }
    shown = printed(tfbisect.json("run", tfbisect.repro(files), *ON_1_9, "--server", shared_server))
    assert 'a = "old" -> "new"' in shown and 'b = "gone" -> null' in shown


def test_an_upgrade_runs_in_the_root_with_its_variables(tfbisect):
    declared = 'variable "size" {}\nvariable "password" { sensitive = true }\n'
    files = {
        ".git/HEAD": "",
        "live/main.tf": declared + 'module "m" {\n  source = "../m"\n  size = var.size\n}\n',
        "live/a.tfvars": "size = 2\n",
        "m/main.tf": 'variable "size" {}\nresource "terraform_data" "a" { input = var.size }\n',
    }
    options = ["--from", "terraform=1.9.6", "--to", "terraform=1.9.8", "--var-file", "a.tfvars"]
    result = tfbisect.json(
        "upgrade", f"{tfbisect.repro(files)}/live", *options, "--var", f"password={PASSWORD}"
    )
    assert (result["verdict"], result["depth"]) == ("safe", "apply")
