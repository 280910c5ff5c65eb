"""Drives jobs through the real store and planners, with a function in place of the sandbox."""

import json

from bisect_service.domain.documents import to_json
from bisect_service.domain.errors import Fault
from bisect_service.domain.experiment import Release, digest_of
from bisect_service.domain.options import Options
from bisect_service.domain.transcript import Entry
from bisect_service.jobs.advance import advance
from bisect_service.jobs.start import begin
from bisect_service.jobs.submit import check_submission, submit
from bisect_service.store import jobs, tasks

LINES = {
    "terraform": ["1.5.7", "1.9.8", "1.10.0", "1.10.2", "1.11.2", "1.13.5"],
    "opentofu": ["1.9.1", "1.11.5"],
    "hashicorp/random": [f"3.{minor}.0" for minor in range(30)],
    "hashicorp/null": ["3.2.3"],
    "hashicorp/aws": [f"5.{minor}.0" for minor in range(10)],
    "kubernetes": ["1.25.3", "1.29.4", "1.32.3"],
    "etcd": ["3.4.16"],
}
BUG = "Error: The bug\n\nIt broke."


class ScriptedServices:
    lines = LINES
    slots = 2
    repositories = ()

    def fetch_size(self, release):
        return 0

    def is_complete(self, product, engine):
        return False

    async def releases(self, product, engine="terraform", needed=(), afresh=False):
        return [Release(product, v, digest_of([product, v]), "") for v in LINES.get(product, [])]

    async def parse_errors(self, sources, terraform):
        return ""

    def warm(self, experiment, toolset):
        pass


def repro_files(spec="symptom: The bug", provider="3.15.0", terraform="1.10.2", reported=""):
    versions = f"reported: {{terraform: {terraform}, providers: {{random: {provider}}}, {reported}}}"
    return {"main.tf": b'resource "random_pet" "a" {}\n', "repro.yaml": f"{versions}\n{spec}\n".encode()}


def aws_files(spec="symptom: The bug"):
    versions = "reported: {terraform: 1.10.2, providers: {aws: 5.5.0}}"
    return {"main.tf": b'resource "aws_s3_bucket" "a" {}\n', "repro.yaml": f"{versions}\n{spec}\n".encode()}


def minor(task):
    return int(task.toolset.providers[0].version.split(".")[1])


async def start(database, files, options, services=None):
    job = await submit(database, check_submission(files, options))
    await begin(database, job, services or ScriptedServices())
    await advance(database, job.id)
    return job.id


async def perform(database, task, world):
    """`world(task)` gives None for a pass, an error's text or a transcript, or raises Fault."""
    try:
        printed = world(task)
    except Fault as fault:
        await tasks.finish(database, task, None, str(fault))
    else:
        plan = (Entry(1, "terraform plan", 1 if printed else 0, printed or ""),)
        await tasks.finish(database, task, printed if isinstance(printed, tuple | dict) else plan, None)
        await tasks.share(database, task)
    await advance(database, task.job_id)


class Played(dict):
    """A result's JSON, as a user gets it. `typed` is the result itself, which reports are made from."""

    def __init__(self, result):
        super().__init__(as_sent(result))
        self.typed = result


def as_sent(value):
    return json.loads(json.dumps(to_json(value)))


async def play(database, world, files=None, kind="bisect", **options):
    job_id = await start(database, files or repro_files(), Options(kind, **options))
    while task := await tasks.claim(database, 60, job_id):
        await perform(database, task, world)
    job = await jobs.get(database, job_id)
    assert job.state == "done"
    return Played(job.result)
