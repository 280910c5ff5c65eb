"""Watches that check an upgrade, through HTTP, with a function of the releases in place of Terraform."""

from dataclasses import replace
from xml.etree import ElementTree

import pytest

from bisect_service.domain.documents import to_json
from bisect_service.domain.errors import Fault
from bisect_service.domain.findings import Finding
from bisect_service.domain.job import JobError
from bisect_service.domain.trials import Trial
from bisect_service.domain.upgrades import Move, UpgradeResult
from bisect_service.jobs import watching
from bisect_service.planners.nightly_upgrade import compare_upgrades
from bisect_service.report.feed import as_message
from bisect_service.store import jobs, watches
from bisect_service.upgrade.findings import verdict_on
from tests import scripted
from tests.scripted import minor
from tests.upgrade.test_planning import changes, quiet
from tests.web.calls import FILES, complete, fetched, on_sqlite

WATCHES = "/api/v1/watches"
RANDOM = "hashicorp/random"
BROKE_IN_18 = ("broken", "3.18.0", "The upgrade now breaks something (from hashicorp/random 3.18.0).")


def world(task):
    """3.18 replaces a resource, 3.20 also updates another, and 3.21 does neither."""
    if task.operation.depth != "apply":
        return to_json(quiet(task))
    planned = [("random_pet.a", "delete create", {"size": 1}, {"size": 1})] if 18 <= minor(task) <= 20 else []
    if minor(task) == 20:
        planned.append(("random_id.b", "update", {"size": 1}, {"size": 2}))
    return to_json(Trial(changes(*planned)))


@pytest.fixture
def night(client, service, monkeypatch):
    """Runs a night on which 3.`newest` is the provider's newest release, and gives what it announces."""

    async def run(watch, newest, world=world):
        monkeypatch.setitem(scripted.LINES, RANDOM, [f"3.{each}.0" for each in range(14, newest + 1)])
        started = await (await client.post(f"{watch['url']}/run")).json()
        try:
            await complete(service, started["id"], world)
        except Fault as fault:  # as a worker does
            await jobs.end(service.database, started["id"], "failed", error=JobError("fault", str(fault)))
        await watching.close_ended(service.database, notify=True)
        closed = await fetched(client, f"/api/v1/nights/{started['id']}")
        found = [(each["kind"], each["version"], each["text"]) for each in closed["changes"]]
        return found if closed["state"] == "done" else closed["state"]

    return run


async def added(client, **fields):
    response = await client.post(WATCHES, json={"kind": "upgrade", "files": FILES, "folder": "prod"} | fields)
    assert response.status == 201, await response.text()
    return await response.json()


async def test_each_finding_is_announced_once_and_so_is_the_end_of_them(client, service, night):
    watch = await added(client)
    assert [await night(watch, newest) for newest in (16, 17, 18, 19, 20, 21, 21)] == [
        [],
        [],
        [BROKE_IN_18],
        [],
        [("changed", "3.20.0", "The upgrade now changes something (from hashicorp/random 3.20.0).")],
        [("fixed", "3.21.0", "The upgrade is safe again, with hashicorp/random 3.21.0.")],
        [],
    ]
    sent = []
    while claimed := await watches.claim_delivery(service.database, 60):
        sent.append(as_message(await watches.night(service.database, claimed[0]), None)["text"])
    assert (len(sent), sent[0]) == (3, f"prod\n{BROKE_IN_18[2]} random_pet.a is replaced")
    feed = ElementTree.fromstring(await (await client.get("/nightly.atom")).text())
    assert [each.text for each in feed.findall("{*}entry/{*}title")][2:] == [f"prod: {BROKE_IN_18[2]}"]
    page = await (await client.get("/nightly")).text()
    assert "1 newly broken, 1 newly changed, 1 newly fixed." in page and "random_pet.a is replaced" in page


@on_sqlite
async def test_neither_the_first_night_nor_one_that_faults_announces_anything(client, night):
    def faulty(task):
        raise Fault("could not download")

    watch = await added(client)
    assert await night(watch, 17, faulty) == "failed"
    assert await night(watch, 18) == []
    assert "The upgrade breaks something: random_pet.a" in await (await client.get("/nightly")).text()
    assert await night(watch, 21, faulty) == "failed"
    assert await night(watch, 18) == []


@on_sqlite
async def test_what_nothing_locks_is_held_to_its_release_of_the_first_night(client, night):
    watch = await added(client, files={"main.tf": FILES["main.tf"]}, from_versions=["terraform=1.13.5"])
    assert [await night(watch, newest) for newest in (17, 18)] == [[], [BROKE_IN_18]]


@on_sqlite
@pytest.mark.parametrize(
    ("fields", "why"),
    [
        ({"provider": "all"}, "provider belongs to"),
        ({"kind": "matrix", "from_versions": ["random=3.1.0"]}, "from_versions belongs to upgrade"),
        ({"from_versions": ["main"]}, "is not NAME=VERSION"),
        ({"files": {"main.tf": FILES["main.tf"]}}, "nothing here says which releases"),
        ({"kind": "bisect"}, "kind"),
    ],
)
async def test_a_watch_that_could_never_run_is_refused(client, fields, why):
    response = await client.post(WATCHES, json={"kind": "upgrade", "files": FILES} | fields)
    assert response.status == 400 and why in await response.text()


def finding(kind="replace", address="a.a", first_bad="3.18.0", **fields):
    unsaid = dict.fromkeys(["attribute", "before", "after", "headline", "lasting"])
    plain = {"also": [], "sensitive": False, "flaky": False, "component": RANDOM, "last_good": "3.17.0"}
    return Finding(kind=kind, address=address, first_bad=first_bad, **unsaid | plain | fields)


def checked(newest, *findings, **fields):
    whole = {"depth": "apply", "not_applied": [], "not_planned": [], "safe_up_to": {}, "runs": 3}
    moves = {RANDOM: Move(old="3.15.0", new=f"3.{newest}.0")}
    return UpgradeResult(verdict=verdict_on(findings), moves=moves, findings=[*findings], **whole | fields)


STEADY, FLAKY = finding(), finding(flaky=True, first_bad=None)
ERROR, WARNING = finding("error", None, headline="No"), finding("warning", None, headline="Old")
NIGHTS = {
    "a flaky finding is news once, and its absence never": (
        [checked(17), checked(18, FLAKY), checked(18), checked(19), checked(19, FLAKY), checked(20, STEADY)],
        [["flaky"], [], [], [], ["broken"]],
    ),
    "the same releases cannot mend anything": (
        [checked(18, STEADY), checked(18), checked(18, STEADY)],
        [["flaky"], []],
    ),
    "a night that saw less is not safe again": (
        [
            checked(18, STEADY),
            checked(19, depth="plan", not_applied=["a.a"]),
            checked(19, STEADY),
            checked(20),
        ],
        [[], [], ["fixed"]],
    ),
    "other values are no news, and another resource is": (
        [checked(18, STEADY), checked(18, finding(before="x")), checked(19, finding(also=["a.b"]))],
        [[], ["broken"]],
    ),
    "other words are no news, and another failure is": (
        [
            checked(18, ERROR),
            checked(19, replace(ERROR, headline="No!")),
            checked(20, replace(ERROR, headline="Never", first_bad="3.20.0")),
        ],
        [[], ["broken"]],
    ),
    "a warning is news, and leaves the upgrade safe": (
        [checked(17), checked(18, WARNING), checked(19), checked(20, STEADY), checked(21, WARNING)],
        [["warning"], [], ["broken"], ["fixed", "warning"]],
    ),
}


@pytest.mark.parametrize("name", NIGHTS)
def test_what_is_news(name):
    (known, *later), expected = NIGHTS[name]
    announced = []
    for tonight in later:
        found, known = compare_upgrades(known, tonight)
        announced.append([each.kind for each in found])
    assert announced == expected
