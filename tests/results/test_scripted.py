"""Scripted jobs give the very JSON that is stored here, so the public format changes only on purpose.

After a change that is meant, write the files again with TFBISECT_REWRITE_RESULTS=1 and read the diff.
"""

import json
import os
from pathlib import Path

import pytest

from bisect_service.domain.errors import Fault
from tests.commits.scripted_history import ScriptedHistory
from tests.scripted import BUG, minor, play, repro_files

STORED = Path(__file__).with_name("stored")
REWRITE = bool(os.environ.get("TFBISECT_REWRITE_RESULTS"))
pytestmark = pytest.mark.engines("sqlite")


def messy(task):
    if minor(task) == 11:
        raise Fault("could not download")
    if minor(task) == 18:
        return "Error: Something else"
    return BUG if 12 <= minor(task) <= 17 else None


JOBS = {
    "scripted-bisect": (messy, repro_files("symptom: The bug\ntitle: A title"), "bisect", {"quick": True}),
    "scripted-not-reproduced": (lambda task: None, repro_files(terraform="tofu-1.9.1"), "bisect", {}),
    "scripted-matrix": (messy, repro_files(), "matrix", {"provider": "3.10..3.12,3.18"}),
    "scripted-run": (messy, repro_files("", reported="kubernetes: 1.29.4"), "run", {}),
}


@pytest.mark.parametrize("name", JOBS)
async def test_a_scripted_job_gives_the_stored_json(database, name):
    world, files, kind, options = JOBS[name]
    assert_is_stored(name, await play(database, world, files, kind, **options))


async def test_a_search_among_commits_gives_the_stored_json(database):
    history = ScriptedHistory()
    history.add("good")
    history.release("3.14.0")
    history.extend("broken bad")
    history.release("3.15.0")
    history.add("good", "Mend it (#7)", weight=50)
    assert_is_stored("scripted-commits", await history.bisect(database))


def assert_is_stored(name, result):
    if REWRITE:
        (STORED / f"{name}.json").write_text(json.dumps(result) + "\n")
    assert result == json.loads((STORED / f"{name}.json").read_text())
