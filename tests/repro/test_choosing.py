import itertools
import json
import time

import pytest

from bisect_service.domain.documents import from_json
from bisect_service.domain.errors import InputError
from bisect_service.domain.experiment import Link, digest_of
from bisect_service.domain.results import FileSet
from bisect_service.repro.files.accept import accept, accept_files
from bisect_service.repro.files.archive import pack, unpack
from bisect_service.repro.files.files_json import files_from_json, files_json
from bisect_service.repro.files.folder import read_folder
from tests.scripted import as_sent

PRIVATE = {".env", "a.conf.orig", "chart/.helmignore", "ignored/a.txt", "prod.tfvars", "m/.data", "id_rsa"}
DATA = PRIVATE - {"a.conf.orig", "chart/.helmignore"}  # what a script or a computed path may read


def kept(main, others=None):
    files = dict.fromkeys(PRIVATE, "text") | {"main.tf": main, ".gitignore": "ignored/\n*.tfvars\n"}
    accepted = accept({path: text.encode() for path, text in (files | (others or {})).items()}).files
    assert (accept(accepted).files, accept(accepted).notes) == (accepted, [])
    return set(accepted) - {"main.tf", ".gitignore", *(others or {})}


@pytest.mark.parametrize(
    ("expression", "needed"),
    [
        ("a = 1 # copy .env first", set()),
        ('description = ".env"', set()),
        ('a = ["ignored", "${var.b}.env"]', set()),
        ("working_dir = path.module", set()),
        ('a = fileset(path.module, "*.yaml")', set()),
        ('a = file("${path.module}/.env")', {".env"}),
        ('a = file("${var.unknown}.orig")', {"a.conf.orig"}),
        ('a = file(format("%s.conf.%s", "a", local.b))\nb = "orig"', {"a.conf.orig"}),
        ('a = [for b in ["id_rsa"] : file("${path.module}/${b}")]', {"id_rsa"}),
        ('a = fileset(path.module, "**/*.{txt,md}")', {"ignored/a.txt"}),
        ('a = fileset("ignored", "*")', {"ignored/a.txt"}),
        ('chart = "./chart"', {"chart/.helmignore"}),
        ('source_dir = local.b\nb = true ? "ignored" : "m"', {"ignored/a.txt", "m/.data"}),
        ('source_dir = "${path.module}/${each.key}"\nb = { m = 1 }', DATA),
        ('command = "cat ${path.module}/.env | wc"', {".env"}),
        ("source_dir = path.module", PRIVATE),
    ],
)
def test_a_private_file_stays_out_unless_it_is_named(expression, needed):
    assert kept(f"locals {{\n{expression}\n}}\n") == needed


@pytest.mark.parametrize(
    ("main", "others", "needed"),
    [
        ('module "m" { source = "./m" }', {"m/a.tf": ""}, set()),
        ('module "m" { source = "./m" }', {"m/a.tf": "locals { source_dir = path.module }"}, {"m/.data"}),
        ("", {"repro.yaml": "steps: {command: plan -var-file=prod.tfvars}"}, {"prod.tfvars"}),
        ("", {"repro.yaml": "title: about .env"}, set()),
        ("", {"a.tf.json": json.dumps({"locals": {"a": '${file("id_rsa")}'}})}, {"id_rsa"}),
        ('locals { command = "sh a.sh" }', {"a.sh": '. "$HERE/.env" # not id_rsa'}, DATA),
        ('locals { a = templatefile("a.sh", {}) }', {"a.sh": '. "$HERE/.env" # not id_rsa'}, {".env"}),
    ],
)
def test_what_else_names_a_file(main, others, needed):
    assert kept(main, others) == needed


def test_what_terraform_loads_is_kept_although_ignored():
    names = [
        "override.tf",
        "terraform.tfvars",
        ".auto.tfvars",
        ".m/a.tf",
        ".terraform.lock.hcl",
        ".tool-versions",
    ]
    files = dict.fromkeys(names, b"") | {"main.tf": b'module "m" { source = "./.m" }'}
    accepted, notes = accept_files(files | {".gitignore": b"*\n!main.tf", "prod.tfvars": b""})
    assert accepted == files
    assert [note.split()[0] for note in notes] == ["prod.tfvars"]


def test_nested_and_enclosing_ignore_files_count(tmp_path):
    files = {
        ".git/info/exclude": "excluded",
        ".gitignore": "*.txt\n/work/\n/work/repro/anchored\n\\\n",
        "work/repro/a/.gitignore": "!b.txt\r\nc\r\n",
        **{f"work/repro/{name}": "" for name in ("excluded", "anchored", "a.txt", "c", "a/b.txt", "a/c")},
    }
    for path, text in files.items():
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_text(text)
    (tmp_path / "work/repro/outside.txt").symlink_to("/")
    assert set(read_folder(tmp_path / "work/repro")[0]) == {"c", "a/b.txt"}


def test_links_are_carried_as_links():
    files = {"lib/a": b"", "src/lib": Link(b"../lib"), "src/up": Link(b".."), "gone": Link(b"none")}
    assert accept_files(files) == (files, [])
    assert unpack(pack(files)) == files == files_from_json(from_json(FileSet, as_sent(files_json(files))))
    assert digest_of(files) != digest_of({path: bytes(data) for path, data in files.items()})


@pytest.mark.parametrize("files", [{"a": Link(b"/etc")}, {"m/up": Link(b".."), "a": Link(b"m/up/..")}])
def test_a_link_that_leaves_is_refused(files):
    with pytest.raises(InputError, match="a is a link that leaves"):
        accept_files(files)


def test_a_configuration_is_read_and_edited_through_links(load):
    shared = 'terraform { required_version = "1.0.0" }\nmodule "m" { source = "./m" }\n'
    links = {"a.tf": Link(b".shared/a.tf"), "m": Link(b"real")}
    others = {".shared/a.tf": shared, "real/a.tf": 'resource "random_id" "a" {}', "v2/m/b.tf": "", **links}
    repro = load("", "steps: {run: plan, overlay: v2}", others)
    assert list(repro.providers) == ["hashicorp/random"]
    assert links.items() <= repro.experiment.files.items()
    assert b'">= 0"' in repro.experiment.files[".shared/a.tf"]
    assert list(repro.experiment.steps[0].write) == ["real/b.tf"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_a_kubeconfig_stays_out_however_it_was_saved(encoding, line_end):
    text = line_end.join(["kind: Config", "users:", "- user: {token: abc}"])
    assert accept_files({"a.yaml": text.encode(encoding)})[0] == {}


def test_a_private_file_is_found_however_long_the_search_takes(monkeypatch):
    seconds = itertools.count(step=0.0005)
    monkeypatch.setattr(time, "thread_time", lambda: next(seconds))
    filler = "".join(f'a{number} = "{"x" * 300}"\n' for number in range(50))
    assert kept(f'locals {{\n{filler}b = file(".env")\n}}\n') == {".env"}
