"""The plan of a reduce job: a bisect, for a good neighbour to keep, and then one long errand."""

import math
from dataclasses import replace

from bisect_service.errors import Fault, InputError
from bisect_service.jobs.errands import ask
from bisect_service.jobs.plan import Plan, Situation
from bisect_service.jobs.submit import check_submission
from bisect_service.report.summary import summarise
from bisect_service.repro.carrying import files_from_json
from bisect_service.repro.model import Repro
from bisect_service.search.flakiness import REPRODUCE_TRIES
from bisect_service.store import repros
from bisect_service.store.database import Database
from bisect_service.store.jobs import Job

_REVISION = 1
_MISSED = 0.05  # the chance of keeping a part because a flaky failure happened not to show


async def plan_reduction(
    database: Database, job: Job, repro: Repro, situation: Situation, search: Plan
) -> Plan:
    if not search.is_finished:
        return search
    found, anchor = search.answer, situation.anchor()
    if anchor.cell.verdict != "bad":
        problem = Fault if anchor.cell.verdict is None else InputError
        raise problem(f"there is nothing to reduce. {summarise('bisect', found)}")
    bad = [cell for cell in found["cells"] if cell["verdict"] == "bad"]
    rate = sum(cell["failures"] for cell in bad) / sum(cell["runs"] for cell in bad)
    tries = 1 if rate == 1 else min(math.ceil(math.log(_MISSED) / math.log(1 - rate)) + 1, REPRODUCE_TRIES)
    good = (
        f"{axis['component']}={version}"
        for side in ("last_good", "fixed_in")
        for axis in found["axes"].values()
        if (version := axis[side])
    )
    errand = f"reduce:{_REVISION}:{job.repro_id}:{int(anchor.floor)}:{tries}:{next(good, '')}"
    reply = await ask(database, job.id, repro.experiment, anchor.cell.toolset, errand)
    if reply.fault:
        raise Fault(reply.fault)
    if reply.document is None:
        return replace(search, requests=reply.requests, answer=found | {"reducing": True})
    reduced = check_submission(files_from_json(reply.document), situation.options)
    await repros.add(database, reduced.repro_id, reduced.title, reduced.archive)
    return replace(
        search,
        requests=[],
        answer=reply.document | {"repro": reduced.repro_id, "cells": found["cells"], "notes": found["notes"]},
    )
