import asyncio
import json
import sys
from pathlib import Path

import jsonschema_rs
import pytest

from bisect_service.domain.job import RESULT_TYPES
from bisect_service.store import tokens
from bisect_service.web.app import MODULES
from bisect_service.web.openapi import document
from tests.scripted import BUG, minor
from tests.web.calls import (
    CELLS,
    FILES,
    JOBS,
    REPROS,
    accepted,
    complete,
    done,
    events_of,
    fetched,
    on_sqlite,
    reduced,
)

STORED = sorted((Path(__file__).parents[1] / "results" / "stored").glob("*.json"))
WATCHES, NIGHTS = "/api/v1/watches", "/api/v1/nights"


@pytest.fixture(scope="module")
def described():
    return document(route for module in MODULES for route in module.routes)


def objects_in(part):
    if isinstance(part, dict):
        yield part
        part = list(part.values())
    if isinstance(part, list):
        for each in part:
            yield from objects_in(each)


def mistakes(described, schema, value):
    """Where the value differs from the schema. A key that is not described is a mistake too."""
    closed = {
        name: named | {"additionalProperties": False}
        for name, named in described["components"]["schemas"].items()
    }
    validator = jsonschema_rs.Draft202012Validator(schema | {"components": {"schemas": closed}})
    return [(error.instance_path, error.message[-200:]) for error in validator.iter_errors(value)]


def named(name):
    return {"$ref": f"#/components/schemas/{name}"}


def answer_of(described, path):
    return described["paths"][path]["get"]["responses"]["200"]["content"]["application/json"]["schema"]


def test_every_field_has_a_type_and_a_description(described):
    fields = {
        f"{schema.get('title', 'form')}.{name}": field
        for schema in objects_in(described)
        if schema.get("type") == "object"
        for name, field in schema.get("properties", {}).items()
    }
    for operation in objects_in(described["paths"]):
        for parameter in operation.get("parameters", ()):
            if parameter["in"] == "query":
                fields[f"{operation['operationId']}?{parameter['name']}"] = parameter["schema"]
    assert {"AxisRelease.basis", "RunResult.title", "BugChange.from", "JobRequest.quick"} < fields.keys()
    assert {"Page[Night].next", "form.schedule", "get_compat?from"} < fields.keys()
    assert [name for name, field in fields.items() if not field.get("description")] == []
    assert [name for name, field in fields.items() if not field.keys() & {"type", "anyOf", "$ref"}] == []


def test_no_object_is_left_without_a_shape(described):
    shaped = {"properties", "additionalProperties"}
    objects = [schema for schema in objects_in(described) if schema.get("type") == "object"]
    assert objects and [schema for schema in objects if not schema.keys() & shaped] == []


def test_only_a_field_that_can_be_missing_is_optional(described):
    bisect = described["components"]["schemas"]["BisectResult"]
    optional = bisect["properties"].keys() - set(bisect["required"])
    assert optional == {
        "phase",
        "reducing",
        "opentofu",
        "terraform",
        "model",
        "output",
        "provisional",
        "diff",
        "emulator",
        "findings",
    }


def kind_of(path):
    kind = path.stem.partition("-")[2]
    return {"night": "matrix", "not-reproduced": "bisect", "commits": "bisect"}.get(kind, kind)


def test_every_kind_of_result_is_stored():
    assert {kind_of(path) for path in STORED} == RESULT_TYPES.keys()


@pytest.mark.parametrize("path", STORED, ids=lambda path: path.stem)
def test_a_stored_result_fits_its_schema(described, path):
    schema, result = named(RESULT_TYPES[kind_of(path)].__name__), json.loads(path.read_text())
    assert mistakes(described, schema, result) == []
    assert mistakes(described, schema, result | {"undescribed": 1})


@on_sqlite
async def test_a_job_fits_its_schema_in_every_state_and_only_with_its_own_kind(described, client, service):
    job = await accepted(client, json={"kind": "bisect", "files": FILES})
    stream = await client.get(f"{job['url']}/events")
    await complete(service, job["id"], lambda task: BUG if minor(task) >= 15 else None)
    seen = [event for _, event in await events_of(stream)]
    assert any(event["progress"] for event in seen)
    seen.append(await reduced(client, service, FILES, {"main.tf": ""}))
    schema = answer_of(described, f"{JOBS}/{{id}}")
    assert [mistakes(described, schema, event) for event in seen] == [[] for _ in seen]
    assert mistakes(described, schema, seen[-1] | {"kind": "run"})


@on_sqlite
async def test_the_other_answers_fit_their_schemas(described, client, service):
    def world(task):
        return BUG if minor(task) >= 15 else None

    watch = await (await client.post(WATCHES, json={"files": FILES, "provider": "3.14..3.15"})).json()
    night = await (await client.post(f"{watch['url']}/run")).json()
    await complete(service, night["id"], world)
    cell = (await fetched(client, CELLS))["items"][0]
    compat = "/compat/{namespace}/{name}/data.json"
    answers = [
        (f"{NIGHTS}/{{id}}", f"{NIGHTS}/{night['id']}"),
        (f"{WATCHES}/{{id}}", watch["url"]),
        (f"{CELLS}/{{id}}", cell["url"]),
        (f"{REPROS}/{{id}}", f"{REPROS}/{watch['repro']}"),
        (f"{REPROS}/{{id}}/preview", f"{REPROS}/{watch['repro']}/preview"),
        (compat, "/compat/hashicorp/random/data.json"),
        (compat, "/compat/hashicorp/random/data.json?from=3.14.0&to=3.15.0"),
    ]
    for path, url in answers:
        assert mistakes(described, answer_of(described, path), await fetched(client, url)) == [], url
    for path in (JOBS, REPROS, CELLS, WATCHES, NIGHTS):
        page = await fetched(client, path)
        assert page["items"] and mistakes(described, answer_of(described, path), page) == [], path


@pytest.mark.engines("postgresql")  # the stricter of the two about values
async def test_the_api_does_what_its_document_says(client, service, tmp_path):
    job = await done(client, service, kind="matrix", terraform="1.10.2")
    _, secret = await tokens.create(service.database, "schemathesis")
    # Reads get real ids, so that their answers are checked and not only their refusals.
    ids = {JOBS: job["id"], REPROS: job["repro"], CELLS: job["result"]["cells"][0]["id"]}
    (tmp_path / "schemathesis.toml").write_text(
        "".join(
            f'[[operations]]\ninclude-path-regex = "^{path}/"\nexclude-method = "DELETE"\n'
            f'parameters = {{ "path.id" = "{real}", "path.path" = "main.tf" }}\n'
            for path, real in ids.items()
        )
    )
    # No schema can say what makes a repro or a cursor valid.
    options = "--seed 1 --max-examples 10 --phases coverage,fuzzing --exclude-checks positive_data_acceptance"
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-c", "from schemathesis.cli import schemathesis; schemathesis()", "run"),
        *(str(client.make_url("/api/v1/openapi.json")), "-H", f"Authorization: Bearer {secret}"),
        *options.split(),
        cwd=tmp_path,
        stdout=asyncio.subprocess.PIPE,
    )
    output, _ = await process.communicate()
    assert process.returncode == 0, output.decode()
