"""Every kind of step and option, on old and new releases."""

import pytest
from msgspec import UNSET

from bisect_service.domain.components import TERRAFORM
from bisect_service.domain.experiment import Mode
from tests.workers.lab import outline, printed, script_files

pytestmark = pytest.mark.asyncio(loop_scope="module")
both_ways = pytest.mark.parametrize("mode", [Mode.FAST, Mode.INIT], ids=["fast", "init"])

# Syntax that every release reads.
PET = {
    "main.tf": """
variable "size" { default = 2 }
resource "random_pet" "a" { length = "${var.size}" }
module "child" { source = "./child" }
""",
    "child/main.tf": 'output "a" { value = "b" }',
}
DATA = {
    "main.tf": """
variable "name" { default = "default" }
variable "shown" { default = "same" }
resource "terraform_data" "a" { triggers_replace = var.name }
output "shown" { value = var.shown }
"""
}
FAILING = {"main.tf": 'variable "n" { default = 5 }\noutput "a" { value = ["only"][var.n] }'}
PASSING_VALUE = {"n": 0}


@pytest.mark.parametrize(
    ("terraform", "random", "mode"),
    [
        ("0.11.14", "1.1.0", Mode.FAST),
        ("0.12.31", "3.1.0", Mode.FAST),
        ("0.13.7", "3.1.0", Mode.FAST),
        ("1.5.7", "3.5.1", Mode.FAST),
        ("1.15.5", "3.5.1", Mode.FAST),
        ("1.15.5", "3.5.1", Mode.INIT),
        ("tofu-1.11.5", "3.5.1", Mode.FAST),
        ("tofu-1.11.5", "3.5.1", Mode.INIT),
    ],
)
async def test_a_whole_life_cycle(lab, terraform, random, mode):
    steps = ["validate", "plan", "apply", "converged", "destroy", {"run": "apply", "forbid": ["delete"]}]
    steps.append({"run": "plan", "vars": {"size": "3"}, "forbid": ["replace"]})
    transcript = await lab.run(
        PET, mode, steps=steps, versions={TERRAFORM: terraform, "hashicorp/random": random}
    )
    program = "tofu" if terraform.startswith("tofu") else "terraform"
    expected = [(0, "init")] if mode == Mode.INIT or terraform.startswith("0.") else []
    expected += [
        (1, "validate"),
        (2, "plan"),
        (3, "apply"),
        (4, "plan"),
        (5, "destroy"),
        (6, "plan"),
        (6, "apply"),
    ]
    assert outline(transcript) == [(step, f"{program} {name}", 0) for step, name in [*expected, (7, "plan")]]
    assert transcript[-1].drift == ("replace random_pet.a",)
    assert not [
        entry for entry in transcript if "\x1b" in entry.output or "development overrides" in entry.output
    ]


@pytest.mark.parametrize(
    ("steps", "codes"),
    [
        (["plan", "validate"], [1]),
        ([{"run": "plan", "expect": "any"}, "validate"], [1, 0]),
        ([{"run": "plan", "expect": "any", "vars": PASSING_VALUE}, "validate"], [0, 0]),
        ([{"run": "plan", "expect": "error"}, "validate"], [1, 0]),
        ([{"run": "plan", "expect": "error", "vars": PASSING_VALUE}, "validate"], [0]),
        ([{"run": "apply", "expect": "error", "forbid": ["delete"]}, "validate"], [1, 0]),
    ],
)
async def test_expect_decides_whether_the_run_goes_on(default_lab, steps, codes):
    assert [entry.exit_code for entry in await default_lab.run(FAILING, steps=steps)] == codes


async def test_only_a_steps_deciding_command_carries_its_expectation(default_lab):
    step = {"run": "apply", "forbid": ["delete"], "expect": "error"}
    transcript = await default_lab.run(DATA, Mode.INIT, steps=[step])
    assert [entry.expect for entry in transcript] == ["pass", "pass", "error"]


async def test_vars_outrank_the_repros_files_and_last_one_step_like_env(default_lab):
    files = DATA | {"über.auto.tfvars": 'name = "from-file"'}
    first = {"run": "plan", "vars": {"name": "from-step"}, "env": {"TF_VAR_shown": "from-env"}}
    during, after = (entry.output for entry in await default_lab.run(files, steps=[first, "plan"]))
    assert '"from-step"' in during and '"from-env"' in during
    assert '"from-file"' in after and '"same"' in after


@pytest.mark.parametrize(
    ("step", "drift"),
    [
        ({"run": "converged"}, ()),
        ({"run": "converged", "vars": {"name": "b"}}, ("replace terraform_data.a",)),
        ({"run": "converged", "vars": {"shown": "b"}}, ("change outputs",)),
        ({"run": "plan", "vars": {"name": "b"}, "forbid": ["update", "create"]}, ()),
        ({"run": "apply", "vars": {"name": "b"}, "forbid": ["replace"]}, ("replace terraform_data.a",)),
        ({"run": "destroy", "forbid": ["delete"]}, ("delete terraform_data.a",)),
    ],
)
async def test_drift_ends_the_run(default_lab, step, drift):
    transcript = await default_lab.run(DATA, steps=["apply", step, "validate"])
    after = [] if drift else [(3, "terraform validate", 0)]
    assert outline(transcript) == [(1, "terraform apply", 0), (2, "terraform plan", 0), *after]
    assert transcript[1].drift == drift
    assert transcript[1].lasting is (False if drift and step["run"] == "converged" else UNSET)
    assert not [entry for entry in transcript if "format_version" in entry.output]


async def test_a_diff_that_follows_the_clock_lasts(default_lab):
    files = {"main.tf": 'resource "terraform_data" "a" { input = timestamp() }'}
    plan = (await default_lab.run(files, steps=["apply", "converged"]))[-1]
    assert (plan.lasting, plan.values[0].attribute, plan.values[0].after) == (
        True,
        "input",
        "(known after apply)",
    )
    # With no apply among the steps, none is made.
    assert (await default_lab.run(files, steps=["converged"]))[-1].lasting is UNSET


async def test_commands_get_a_real_init_and_no_colour(default_lab):
    steps = [
        {"command": ["plan", "-out=saved"]},
        {"command": ["apply", "saved"]},
        {"command": ["state", "list"]},
    ]
    transcript = await default_lab.run(DATA, steps=steps)
    assert outline(transcript)[::3] == [(0, "terraform init", 0), (3, "terraform state list", 0)]
    assert transcript[-1].output == "terraform_data.a\n"
    assert not [entry for entry in transcript if "\x1b" in entry.output]


@both_ways
async def test_an_overlay_stays_and_brings_its_modules(default_lab, mode):
    files = {
        "main.tf": 'output "a" { value = "old" }',
        "next/main.tf": 'module "m" { source = "./m" }\noutput "a" { value = module.m.a }',
        "next/m/main.tf": 'output "a" { value = "new" }',
    }
    transcript = await default_lab.run(
        files, mode, steps=["plan", {"run": "plan", "overlay": "next"}, "plan"]
    )
    inits = [entry.step for entry in transcript if entry.command == "terraform init"]
    assert inits == ([0, 2] if mode == Mode.INIT else [])
    assert '"new"' in transcript[-1].output


@both_ways
async def test_pins_last_one_step(default_lab, mode):
    files = script_files(
        "for exe in /proc/*/exe; do readlink $exe; done | grep -oE '(random|terraform)-[0-9.]+' | sort -u"
    )
    files["main.tf"] = files["main.tf"].replace("{\n", "{\n  triggers_replace = timestamp()\n", 1)
    files["pet.tf"] = 'resource "random_pet" "a" { depends_on = [terraform_data.script] }'
    pinned = {
        "run": "apply",
        "terraform": "1.5.7",
        "providers": {"hashicorp/random": "3.1.0"},
        "env": {"TF_LOG": "debug"},
    }
    transcript = await default_lab.run(
        files, mode, steps=[pinned, {"run": "apply", "env": {"TF_LOG": "debug"}}]
    )
    first, second = (entry for entry in transcript if entry.command == "terraform apply")
    assert (first.exit_code, second.exit_code) == (0, 0)
    assert "terraform-1.5.7" in printed([first]) and "terraform-1.10.2" in printed([second])
    assert "random_v3.1.0" in first.output and "random_v3.5.1" not in first.output
    assert "random_v3.5.1" in second.output and "random_v3.1.0" not in second.output


async def test_state_is_carried_from_before_provider_sources(default_lab):
    steps = [{"run": "apply", "terraform": "0.12.31"}, {"run": "apply", "terraform": "0.13.7"}, "converged"]
    transcript = await default_lab.run(PET, steps=steps, versions={"hashicorp/random": "3.1.0"})
    assert [(entry.exit_code, entry.drift) for entry in transcript] == [(0, ())] * 6


@pytest.mark.parametrize(
    "files",
    [
        {"main.tf": 'variable "a" {}\nvariable "a" {}'},
        {"main.tf": 'module "m" { source = "./m" }', "m/main.tf": "unheard_of {}"},
        {"main.tf": 'output "a" { value = var.undeclared }'},
    ],
    ids=["root", "module", "after-init"],
)
async def test_the_fast_way_fails_at_the_same_step_in_the_same_words(default_lab, files):
    fast, plain = [(await default_lab.run(files, mode))[-1] for mode in (Mode.FAST, Mode.PLAIN)]
    assert (fast.step, fast.command, fast.exit_code, fast.output) == (
        plain.step,
        plain.command,
        1,
        plain.output,
    )


async def test_the_fast_way_prints_what_the_plain_way_prints(default_lab):
    fast, plain = [(await default_lab.run(PET, mode))[-1] for mode in (Mode.FAST, Mode.PLAIN)]
    assert fast.output == plain.output


@pytest.mark.parametrize("version", ["0.12.31", "1.10.2", "tofu-1.11.5"])
async def test_parse_errors_name_the_repros_own_files(default_lab, version):
    terraform = await default_lab.release(TERRAFORM, version)
    assert (
        await default_lab.runner.parse_errors(
            {"main.tf": b"locals {\na   = 1\n}\n", "a.tfvars": b"a = 1"}, terraform
        )
        == ""
    )
    for name in ("main.tf", ".hidden/a b.tofu", "terraform.tfvars"):
        errors = await default_lab.runner.parse_errors({"good.tf": b"", name: b"a = 1\nb = = 2\n"}, terraform)
        assert f"on {name} line 2" in errors


@pytest.mark.parametrize("version", ["0.12.31", "0.13.7"])
async def test_a_command_step_works_with_its_init_and_with_a_flag_of_its_own(default_lab, version):
    steps = [{"command": "validate"}, {"command": "validate -no-color"}, {"command": "init"}]
    transcript = await default_lab.run({"main.tf": ""}, steps=steps, versions={TERRAFORM: version})
    assert [(entry.step, entry.exit_code) for entry in transcript] == [(0, 0), (1, 0), (2, 0), (3, 0)]
