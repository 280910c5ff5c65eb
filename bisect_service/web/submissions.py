"""Reading a submitted job from JSON or from a multipart upload."""

import asyncio
from dataclasses import fields, replace
from typing import Annotated, TypeVar

from pydantic import ConfigDict, Field, TypeAdapter
from pydantic.dataclasses import dataclass

from bisect_service.domain.errors import InputError, LimitError
from bisect_service.domain.job import MAX_FOLDER_CHARACTERS
from bisect_service.domain.options import Options
from bisect_service.domain.results import FileSet
from bisect_service.jobs.importing import check_report
from bisect_service.jobs.start import check_selection
from bisect_service.jobs.stored import stored_files
from bisect_service.jobs.submit import Submission, check_submission
from bisect_service.repro.files.accept import accept_files
from bisect_service.repro.files.archive import unpack
from bisect_service.repro.files.files_json import files_from_json
from bisect_service.web.context import Call, Service
from bisect_service.web.forms import read_form
from bisect_service.web.paging import Id
from bisect_service.web.validation import from_fields, from_json

_ONE_SOURCE = "give exactly one of files, repro, report, or an uploaded zip or tar.gz"
# Not an absolute path, and with no control character.
FolderName = Annotated[str, Field(max_length=MAX_FOLDER_CHARACTERS, pattern=r"^[^/\x00-\x1f][^\x00-\x1f]*$")]


@dataclass(frozen=True, config=ConfigDict(extra="forbid"))
class JobFields(Options):
    """A command's name as `kind`, and its options."""

    folder: FolderName | None = None
    """What the pages call the job if its repro has no title, such as `envs/prod`."""


@dataclass(frozen=True, config=ConfigDict(extra="forbid"))
class JobRequest(JobFields):
    """A command's name as `kind`, its options, and exactly one source of the repro."""

    files: dict[str, str] | None = None
    """The text of each of the repro's files, by its path."""
    links: dict[str, str] | None = None
    """Beside `files`: the target of each symbolic link, by its path."""
    repro: Id | None = None
    """The id of a stored repro."""
    report: str | None = None
    """A bug report's text, which is imported first."""


_REQUEST = TypeAdapter(JobRequest)
Body = TypeVar("Body")


async def read_submission(call: Call) -> Submission:
    """Reads and checks the job that a request submits."""
    asked, uploads = await read_request(call, _REQUEST)
    options = Options(**{field.name: getattr(asked, field.name) for field in fields(Options)})
    if asked.report is None:
        submission = await submission_of(call, options, asked.files, asked.repro, uploads, asked.links)
    elif uploads or asked.files is not None or asked.repro:
        raise InputError(_ONE_SOURCE)
    else:
        submission = await asyncio.to_thread(check_report, asked.report, options)
    return replace(submission, folder=asked.folder)


async def read_request(call: Call, adapter: TypeAdapter[Body]) -> tuple[Body, list[bytes]]:
    """Reads a JSON body or a multipart form. Returns its fields as a model, and its uploaded files."""
    if call.request.content_type != "multipart/form-data":
        return await asyncio.to_thread(from_json, adapter, call.body), []
    form, uploads = await read_form(call)
    return await asyncio.to_thread(from_fields, adapter, form), [upload.data for upload in uploads]


async def submission_of(
    call: Call,
    options: Options,
    texts: dict[str, str] | None,
    repro_id: str | None,
    uploads: list[bytes],
    links: dict[str, str] | None = None,
) -> Submission:
    """Checks a job whose repro is given in exactly one way: as texts, by its id, or as an archive."""
    if len(uploads) + (texts is not None) + (repro_id is not None) != 1:
        raise InputError(_ONE_SOURCE)
    stored = await stored_files(call.database, repro_id) if repro_id else None

    def check() -> Submission:
        sent = files_from_json(FileSet(files=texts or {}, links=links or {}))
        given = unpack(uploads[0]) if uploads else sent
        files, notes = accept_files(stored or given)
        return check_submission(files, options, notes)

    submission = await asyncio.to_thread(check)
    await _refuse_too_many_cells(call.service, submission)
    return submission


async def _refuse_too_many_cells(service: Service, submission: Submission) -> None:
    """Raises LimitError for a selection of too many cells. Any other mistake in it is the job's to report."""
    # No single component has that many releases, so one selector needs no look at the lists.
    if submission.repro and len(submission.options.selectors) > 1:
        try:
            await check_selection(submission.repro, submission.options, service.releases)
        except LimitError:
            raise
        except InputError:
            return
