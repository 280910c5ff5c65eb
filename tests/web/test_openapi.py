import asyncio
import sys

import pytest

from bisect_service.store import tokens
from tests.web.calls import CELLS, JOBS, REPROS, done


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
    print(output.decode())
