"""Asking a service for commits. Its operator lists the repositories."""

import dataclasses

import pytest

from bisect_service.store import listings, watches
from bisect_service.store.paging import EVERYTHING
from bisect_service.web.app import create_app
from tests.scripted import repro_files

pytestmark = pytest.mark.engines("sqlite")
FILES = {name: data.decode() for name, data in repro_files().items()}
FORM = {"pasted": FILES["main.tf"], "spec": FILES["repro.yaml"], "commits": "on"}
ASKING = {"/api/v1/jobs": {"kind": "bisect", "commits": True}, "/api/v1/watches": {"commits": True}}


@pytest.fixture
async def listing(aiohttp_client, service, settings):
    settings = dataclasses.replace(settings, repositories={"hashicorp/random": "/operators/own"})
    return await aiohttp_client(create_app(dataclasses.replace(service, settings=settings)))


async def test_with_no_repository_commits_are_refused_at_once_and_not_offered(client, database):
    answers = [await client.post(path, json={**body, "files": FILES}) for path, body in ASKING.items()]
    for answer in (*answers, await client.post("/submit", data=FORM)):
        assert answer.status == 400 and "must list one in TFBISECT_REPOSITORIES" in await answer.text()
    assert (await listings.list_jobs(database, EVERYTHING, only_public=False)).rows == []
    assert 'name="commits"' not in await (await client.get("/")).text()


async def test_the_forms_ask_for_commits_and_show_no_address(listing, database):
    home = await (await listing.get("/")).text()
    assert 'name="commits"' in home and "operators" not in home
    assert (await listing.post("/submit", data=FORM)).status == 200
    [job] = (await listings.list_jobs(database, EVERYTHING, only_public=False)).rows
    assert job.options.commits
    for fields in ({}, {"commits": "on"}):
        assert (await listing.post(f"/repros/{job.repro}/watch", data=fields)).status == 200
    added = (await watches.listed(database, EVERYTHING, None, only_public=False)).rows
    assert [watch.commits for watch in added] == [True, False]


@pytest.mark.parametrize("path", ASKING)
async def test_a_submitter_names_no_repository_and_no_commit(listing, path):
    body = {**ASKING[path], "files": FILES}
    assert (await listing.post(path, json=body)).ok
    for named in ({"git": "/tmp"}, {"repositories": {"terraform": "/tmp"}}, {"commits": "1" * 40}):
        assert (await listing.post(path, json=body | named)).status == 400
