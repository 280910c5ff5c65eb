"""Reading a submitted job from JSON or from a multipart upload."""

import asyncio
from dataclasses import fields
from typing import Any

from aiohttp import web
from pydantic import ConfigDict, Field, ValidationError
from pydantic.dataclasses import dataclass

from bisect_service.errors import InputError
from bisect_service.jobs.submit import Submission, check_submission, stored_files
from bisect_service.options import Options
from bisect_service.repro.archive import unpack
from bisect_service.repro.files import accept_files
from bisect_service.repro.model import Files
from bisect_service.web.context import SERVICE


@dataclass(frozen=True, config=ConfigDict(extra="forbid"))
class JobRequest(Options):
    files: dict[str, str] | None = Field(default=None, description="The repro's files, by path")
    repro: str | None = Field(default=None, pattern="^[0-9a-f]+$", description="A stored repro's id")


async def read_submission(request: web.Request) -> Submission:
    uploads: list[bytes] = []
    if request.content_type == "multipart/form-data":
        body, uploads = await _form(request)
    else:
        try:
            body = await request.json()
        except (ValueError, LookupError, RecursionError) as error:
            raise InputError(f"the body is not JSON: {error}") from None
    asked = _validated(body)
    if len(uploads) + (asked.files is not None) + (asked.repro is not None) != 1:
        raise InputError("give exactly one of files, repro, or an uploaded zip or tar.gz")
    options = Options(**{field.name: getattr(asked, field.name) for field in fields(Options)})
    stored = await stored_files(request.app[SERVICE].database, asked.repro) if asked.repro else None

    def check() -> Submission:
        files, notes = accept_files(
            stored or (unpack(uploads[0]) if uploads else _encoded(asked.files or {}))
        )
        return check_submission(files, options, notes)

    return await asyncio.to_thread(check)


async def _form(request: web.Request) -> tuple[dict[str, Any], list[bytes]]:
    try:
        form = await request.post()
    except (ValueError, LookupError, AssertionError) as error:
        raise InputError(f"the upload cannot be read: {error}") from None
    body: dict[str, Any] = {}
    uploads = []
    for name, value in form.items():
        if isinstance(value, web.FileField):
            with value.file:
                uploads.append(await asyncio.to_thread(value.file.read))
        elif not isinstance(value, str):
            uploads.append(bytes(value))
        else:
            body[name] = [*body.get(name, []), value] if name == "axis" else value
    return body, uploads


def _validated(body: object) -> JobRequest:
    if not isinstance(body, dict):
        raise InputError('the body must be an object, such as {"kind": "bisect", "files": {...}}')
    try:
        return JobRequest(**body)
    except ValidationError as error:
        causes = {str(each["loc"][0]): each["msg"] for each in reversed(error.errors()) if each["loc"]}
        raise InputError("; ".join(f"{name}: {cause}" for name, cause in causes.items())) from None


def _encoded(files: dict[str, str]) -> Files:
    try:
        return {path: text.encode() for path, text in files.items()}
    except UnicodeEncodeError:
        raise InputError("files: the text is not valid Unicode") from None
