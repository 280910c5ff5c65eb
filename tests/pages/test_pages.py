"""The pages' words and guards, with a function in place of the sandbox."""

import csv
import html
import io
import re
from dataclasses import replace
from xml.etree import ElementTree

import pytest
from sqlalchemy import event

from bisect_service.cli.shared import folder_of
from bisect_service.domain.cells import CellPrediction, CellResult
from bisect_service.domain.documents import from_json, to_json
from bisect_service.domain.errors import Fault
from bisect_service.domain.history import History, Listing
from bisect_service.domain.results import Result
from bisect_service.domain.revisions import revision
from bisect_service.pages.export import export
from bisect_service.store import jobs, repros, results, tasks, tokens
from tests.scripted import BUG, minor, perform
from tests.upgrade.test_planning import quiet
from tests.web.calls import FILES, JOBS, accepted, complete, done, fetched, files, started

HOSTILE = "=<script>alert(1)</script>"
COMPAT = "/compat/hashicorp/random"


async def bug(client, service, title, first, last, reported, kind="matrix"):
    def world(task):
        return f"{BUG} {HOSTILE}" if first <= minor(task) <= last else None

    sent = files(f"symptom: The bug\ntitle: '{title}'", provider=f"3.{reported}.0") | {
        f"<b>{title[:3]}.txt": HOSTILE
    }
    return await done(client, service, sent, world, kind, **({"provider": "all"} if kind == "matrix" else {}))


async def text_of(client, url, status=200):
    response = await client.get(url)
    assert response.status == status, url
    return await response.text()


def answer(page):
    return " ".join(re.sub(r"<[^>]*>", "", re.search(r"<h1.*?</h1>", page, re.DOTALL)[0]).split())


async def test_the_upgrade_check_counts_only_runs(client, service):
    await bug(client, service, "Old", 3, 9, 5)
    await bug(client, service, "New", 20, 29, 22)
    assert answer(await text_of(client, COMPAT)) == (
        "The newest release of hashicorp/random, 3.29.0, shows 1 of the 2 known bugs. "
        "Release 3.19.0 is free of both known bugs."
    )
    check = await fetched(client, f"{COMPAT}/data.json?from=3.5&to=3.25.0")
    assert ([each["title"] for each in check["gained"]], [each["title"] for each in check["lost"]]) == (
        ["New"],
        ["Old"],
    )
    assert check["summary"].endswith("The newest release on the way that gains none is 3.19.0.")
    await bug(client, service, "Searched", 12, 14, 13, "bisect")
    check = await fetched(client, f"{COMPAT}/data.json?from=3.10.0&to=3.19.0")
    assert check["summary"].startswith("Not sure") and check["unknown"][0]["to"]["basis"] == "untested"
    assert "no available" in await text_of(client, f"{COMPAT}?from=9.9.9", 400)


async def test_the_front_page_names_each_job_and_gives_its_answer(client, service):
    titled = await bug(client, service, "Titled", 12, 19, 15, "bisect")
    untitled = await done(client, service, world=lambda task: f"{BUG}\n\nA NUL: \0, and its escape: \\u0000")
    cancelled = await accepted(client, json={"kind": "matrix", "files": files(provider="3.1.0")})
    await jobs.end(service.database, cancelled["id"], "cancelled")
    # Output is cleaned as it is read, but a result may hold any text.
    odd = await accepted(client, json={"kind": "run", "files": files("title: Odd")})
    await jobs.end(service.database, odd["id"], "done", result=Result(summary="Fine.", notes=["\0"]))
    page = html.unescape(await text_of(client, "/"))
    rows = re.findall(r'href="/jobs/\w+">(.*?)</a>.*?"answer">(.*?)</span>', page, re.DOTALL)
    assert rows[:2] == [("Odd", "Fine."), (f"Repro {cancelled['repro'][:8]}", "This job was cancelled.")]
    assert rows[2][0].startswith("The bug: It broke.")
    assert rows[2][1].startswith(untitled["result"]["summary"][:80])
    assert rows[3] == ("Titled", titled["result"]["summary"])


async def test_a_job_with_no_title_goes_by_its_folder_which_is_never_published(client, service, tmp_path):
    first, second = [await done(client, service, folder=name) for name in ("envs/dev", "envs/<prod>")]
    assert (first["repro"], first["result"]["id"]) == (second["repro"], second["result"]["id"])
    names = re.findall(r'href="/jobs/\w+">(.*?)</a>', await text_of(client, "/"))
    assert names == ["envs/&lt;prod&gt;", "envs/dev"]
    for refused in ("/home/me/prod", "a\0", "a\n", "", "a" * 201):
        response = await client.post(JOBS, json={"kind": "run", "files": FILES, "folder": refused})
        assert response.status == 400 and "folder" in await response.text()
    watch = await client.post("/api/v1/watches", json={"files": FILES, "folder": "envs/dev"})
    await client.post(f"{(await watch.json())['url']}/run")
    lists = [f"/api/v1/{name}?repro={first['repro']}" for name in ("jobs", "watches", "nights")]
    urls = [f"/jobs/{first['id']}", first["url"], f"{first['url']}/events", *lists]
    assert [url for url in urls if "envs/" not in await text_of(client, url)] == []
    await repros.set_public(service.database, first["repro"], True)
    await tokens.create(service.database, "a")
    assert [url for url in urls if "envs/" in await text_of(client, url)] == []
    await export(service.database, tmp_path / "site", only_public=True)
    pages = {page.name: page.read_text() for page in (tmp_path / "site").rglob("*.html")}
    assert "nightly.html" in pages and [name for name, text in pages.items() if "envs/" in text] == []


def test_the_name_of_a_folder_is_never_an_absolute_path(tmp_path, monkeypatch):
    root = tmp_path / "infra/envs/pr\x1bod"
    root.mkdir(parents=True)
    monkeypatch.chdir(root)
    assert folder_of(".") == "prod"
    (tmp_path / "infra/.git").mkdir()
    assert [folder_of(name) for name in (str(root), "../..", "example:a")] == ["envs/prod", "infra", None]


@pytest.mark.engines("sqlite")
async def test_the_form_asks_for_an_upgrade_check(client, service):
    typed = {
        "pasted": FILES["main.tf"],
        "old": "random=3.5.0\r\n\r\nterraform=1.9.8",
        "new": "random=>= 3.6, < 3.8",
    }
    for fields, why in (
        (typed, "belong to an upgrade"),
        (typed | {"kind": "upgrade", "new": "3.8"}, "not NAME="),
    ):
        refused = await client.post("/submit", data=fields)
        page = await refused.text()
        assert refused.status == 400 and why in page and "terraform=1.9.8</textarea>" in page
    url = (await client.post("/submit", data=typed | {"kind": "upgrade"})).url.path
    await complete(service, url.rpartition("/")[2], lambda task: to_json(quiet(task)))
    page = await text_of(client, url)
    assert answer(page).startswith("Safe") and "Upgrading hashicorp/random 3.5.0 to 3.7.0." in page
    assert answer(await text_of(client, re.search(r"/repros/\w+", page)[0])) == answer(page)
    page = await (await client.post(f"{url}/watch")).text()
    assert "upgrade from <code>random=3.5.0</code> and <code>terraform=1.9.8</code>" in page


@pytest.mark.engines("sqlite")
async def test_a_running_job_says_what_it_is_doing(client, service):
    job = await accepted(client, json={"kind": "bisect", "files": files()})
    url = f"/jobs/{job['id']}"
    assert answer(await text_of(client, url)) == "Getting ready…"
    await started(service, job["id"])
    assert answer(await text_of(client, url)) == "Reproducing with Terraform 1.10.2, hashicorp/random 3.15.0…"
    await perform(service.database, await tasks.claim(service.database, 60, job["id"]), lambda task: BUG)
    assert answer(await text_of(client, url)) == "Searching hashicorp/random and Terraform: 1 run so far…"


@pytest.mark.engines("sqlite")
async def test_grids_run_from_oldest_to_newest_as_strips_do(client, service):
    job = await bug(client, service, "Old", 3, 9, 5, "bisect")
    for url in (f"/repros/{job['repro']}", COMPAT):
        page = await text_of(client, url)
        headings = re.findall(r"<thead>.*?</thead>", page)
        lines = [re.findall(r"<span>(.*?)</span>", heading) for heading in headings]
        lines.append(re.findall(r'<th scope="row">(1\.[\d.]+)</th>', page))
        assert headings and all(len(line) > 1 and line == sorted(line, key=revision) for line in lines)
    assert 'title="3.3.0 to 3.9.0: bad, measured"' in page


async def test_users_text_stays_text_everywhere(client, service):
    job = await bug(client, service, HOSTILE, 12, 19, 15, "bisect")
    repro, cell = f"/repros/{job['repro']}", job["result"]["reported"]["id"]
    for url in (
        "/",
        "/?q=it+BROKE",
        f"/jobs/{job['id']}",
        repro,
        f"{repro}/cells/{cell}",
        f"{COMPAT}?from=3.15.0",
    ):
        response = await client.get(url)
        page = await response.text()
        assert "&lt;script&gt;" in page and "<script>alert" not in page and "<b>=" not in page, url
        assert "default-src 'none'" in response.headers["Content-Security-Policy"]
    assert "No stored repro" in await text_of(client, "/?q=unheard")
    assert answer(await text_of(client, repro)).startswith("Upgrade: hashicorp/random 3.20.0 passes")
    badge = ElementTree.fromstring(await text_of(client, f"{repro}/badge.svg"))
    assert badge.findtext("{*}title") == "hashicorp/random: passes from 3.20.0"
    assert list(csv.reader(io.StringIO(await text_of(client, f"{COMPAT}/data.csv"))))[1][1] == f"'{HOSTILE}"


@pytest.mark.engines("sqlite")
async def test_empty_and_error_states_say_what_to_do(client):
    for url, status, advice in (
        ("/", 200, "examples --load"),
        ("/nightly", 200, "nightly add"),
        ("/model", 200, "Bisect a repro"),
        (COMPAT, 404, "bisect a repro that uses it"),
        ("/jobs/abc", 404, "front page"),
    ):
        assert advice in await text_of(client, url, status)
    refused = await client.post("/submit", data={"pasted": "It <i>crashes</i>."})
    assert refused.status == 400 and "It &lt;i&gt;crashes" in await refused.text()


@pytest.mark.engines("sqlite")
async def test_the_compatibility_page_takes_a_fixed_number_of_queries(client, service):
    counts = []
    for title in "ABC":
        await bug(client, service, title, 3, 9, 5)
        queries = []
        event.listen(
            service.database._engine.sync_engine, "before_execute", lambda *_, seen=queries: seen.append(0)
        )
        await text_of(client, COMPAT)
        counts.append(len(queries))
    assert counts[0] > 0 and len(set(counts)) == 1


@pytest.mark.engines("sqlite")
async def test_a_static_site_has_no_dead_link_and_nothing_private(client, service, tmp_path):
    public, _ = (
        await bug(client, service, "Shown", 3, 9, 5, "bisect"),
        await bug(client, service, "Hidden", 3, 8, 5),
    )
    await repros.set_public(service.database, public["repro"], True)
    await tokens.create(service.database, "a")
    await export(service.database, tmp_path / "site", only_public=True)
    pages = list((tmp_path / "site").rglob("*.html"))
    assert tmp_path / "site" / "repros" / f"{public['repro']}.html" in pages
    for page in pages:
        text = page.read_text()
        assert "Hidden" not in text and not re.search(r'<form(?![^>]*role="search")', text)
        links = re.findall(r'(?:href|src)="(?!https:|#)([^"#]*)', text)
        assert links and [link for link in links if not (page.parent / link).is_file()] == [], page
    compat = await text_of(client, COMPAT)
    assert "Shown" in compat and "Hidden" not in compat


@pytest.mark.engines("sqlite")
async def test_a_cells_page_lists_a_run_that_a_fault_prevented(client, service):
    faults = [Fault("no disk")]

    def faulty_once(task):
        if faults:
            raise faults.pop()
        return BUG

    job = await done(client, service, FILES, faulty_once)
    page = await text_of(client, f"/repros/{job['repro']}/cells/{job['result']['id']}")
    assert "a fault of tfbisect: no disk" in page and f'href="/jobs/{job["id"]}"' in page


@pytest.mark.engines("sqlite")
async def test_the_models_page_links_to_a_cell_on_which_it_is_wrong(client, service):
    job = await done(client, service)
    unsaid = dict.fromkeys(["step", "headline", "path", "type_diff"])
    wrong = CellPrediction(
        **unsaid,
        explanation="",
        outcome="pass",
        extrapolated=False,
        agrees=False,
        agreement="model-wrong",
        revision=1,
    )
    cell = replace(from_json(CellResult, job["result"]), predicted=wrong)
    counts = {"2.35.1": {"model-wrong": 1}}
    history = History(
        component="hashicorp/kubernetes", rank=0, reported={}, headline=None, marks={}, agreement=counts
    )
    await results.save(service.database, job["repro"], [cell], lambda cells: [Listing(history, False, "")])
    page = await text_of(client, "/model")
    assert f"/repros/{job['repro']}/cells/{cell.id}" in page and "predicted pass, measured error" in page
