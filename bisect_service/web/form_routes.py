"""What the pages' forms post to. Each ends in a redirect, or in the form again with what was typed."""

import asyncio
import re
from dataclasses import replace
from urllib.parse import unquote

from aiohttp import web
from multidict import MultiDict

from bisect_service.domain.errors import InputError, LimitError
from bisect_service.domain.job import folder_name
from bisect_service.domain.options import Options
from bisect_service.jobs import watching
from bisect_service.jobs.importing import check_report
from bisect_service.jobs.stored import stored_files
from bisect_service.jobs.submit import Submission, cancel, check_submission
from bisect_service.repro.files.accept import accept_files
from bisect_service.repro.files.archive import unpack, without_top_folder
from bisect_service.repro.files.folder import read_folder
from bisect_service.repro.hcl.syntax import Source
from bisect_service.repro.load import load_repro
from bisect_service.repro.model import Files
from bisect_service.resources import example_folder, example_titles
from bisect_service.web.access import sign_in, sign_out
from bisect_service.web.bodies import MAX_UPLOAD_BYTES
from bisect_service.web.context import Call
from bisect_service.web.forms import Upload, read_form
from bisect_service.web.html import HTML, page, see_other, sign_in_page, site_for
from bisect_service.web.lookups import job_for, repro_for
from bisect_service.web.routing import Access, Routes

routes = Routes()
_OWN_PAGE = re.compile(r"/(?!/)[\w./?=&%+-]*", re.ASCII)


@routes.post("/submit", media=HTML, max_body_bytes=MAX_UPLOAD_BYTES)
async def submit(call: Call) -> web.Response:
    form, uploads = await read_form(call)
    typed = {name: form.get(name, "").replace("\r\n", "\n") for name in ("pasted", "spec", "old", "new")}
    try:
        options = _asked_for(form.get("kind"), typed["old"], typed["new"])
        options = replace(options, commits="commits" in form)
        submission = await asyncio.to_thread(
            _submission, options, form.get("example"), typed["pasted"], typed["spec"], uploads
        )
        job = await call.service.submit(submission)
        return see_other(f"/jobs/{job.id}")
    except InputError as error:
        shown = await site_for(call).home(
            problem=str(error), examples=example_titles(), commits="commits" in form, **typed
        )
        return page(shown, 413 if isinstance(error, LimitError) else 400)


@routes.post("/repros/{id}/run", media=HTML, max_body_bytes=MAX_UPLOAD_BYTES)
async def run_again(call: Call) -> web.Response:
    await repro_for(call, call.id)
    form, _ = await read_form(call)
    stored = await stored_files(call.database, call.id)
    typed = await asyncio.to_thread(_typed_files, form)

    def check() -> Submission:
        # A browser rewrites every line ending, which is no edit.
        files = dict(stored) | {
            path: text.encode()
            for path, text in typed.items()
            if text.encode() != stored.get(path, b"").replace(b"\r\n", b"\n")
        }
        return _checked(files, _options_for(form.get("kind"), files))

    try:
        job = await call.service.submit(await asyncio.to_thread(check))
        return see_other(f"/jobs/{job.id}")
    except InputError as error:
        return page(await site_for(call).repro(call.id, str(error), typed), 400)


@routes.post("/repros/{id}/watch", media=HTML)
async def watch(call: Call) -> web.Response:
    form, _ = await read_form(call)
    return await _watch(call, call.id, Options("matrix"), commits="commits" in form)


@routes.post("/jobs/{id}/watch", media=HTML)
async def watch_upgrade(call: Call) -> web.Response:
    job = await job_for(call, call.id)
    options = Options("upgrade", from_versions=job.options.from_versions)
    return await _watch(call, job.repro_id, options, job.folder)


@routes.post("/jobs/{id}/cancel", media=HTML)
async def cancel_from_page(call: Call) -> web.Response:
    await cancel(call.database, call.id)
    call.service.job_events.ring(call.id)
    return see_other(f"/jobs/{call.id}")


@routes.post("/watches/{id}/run", media=HTML)
async def run_night(call: Call) -> web.Response:
    night_id = await watching.run_now(call.database, call.id, call.service.has_webhook)
    call.service.wake()
    return see_other(f"/jobs/{night_id}" if night_id else "/nightly")


@routes.post("/watches/{id}/remove", media=HTML)
async def stop_watching(call: Call) -> web.Response:
    await watching.remove_watch(call.database, call.id)
    return see_other("/nightly")


@routes.get("/signin", Access.ANYONE, media=HTML)
async def sign_in_form(call: Call) -> web.Response:
    return sign_in_page(call, "/")


@routes.post("/signin", Access.ANYONE, media=HTML)
async def sign_in_from_page(call: Call) -> web.Response:
    form, _ = await read_form(call)
    next_page = form["next"] if _OWN_PAGE.fullmatch(form.get("next", "")) else "/"
    response = see_other(next_page)
    if await sign_in(call.request, response, form.get("token", "")):
        return response
    return sign_in_page(call, next_page, "That token is unknown or revoked.", 403)


@routes.post("/signout", Access.ANYONE, media=HTML)
async def sign_out_from_page(call: Call) -> web.Response:
    response = see_other("/signin")
    sign_out(response)
    return response


async def _watch(
    call: Call, repro_id: str, options: Options, folder: str | None = None, *, commits: bool = False
) -> web.Response:
    files = await stored_files(call.database, repro_id)
    submission = replace(await asyncio.to_thread(check_submission, files, options), folder=folder)
    commits_in = call.service.repositories if commits else None
    await watching.add_watch(
        call.database, submission, watching.DEFAULT_SCHEDULE, call.service.releases, commits_in=commits_in
    )
    return see_other("/nightly")


def _asked_for(button: str | None, old: str, new: str) -> Options:
    """The job that the front page's form asks for. `old` and `new` have a NAME=VERSION on each line."""
    from_versions, to_versions = (tuple(filter(str.strip, text.splitlines())) for text in (old, new))
    if button == "upgrade":
        return Options("upgrade", from_versions=from_versions, to_versions=to_versions)
    if from_versions or to_versions:
        raise InputError("From and To belong to an upgrade. Choose “Check an upgrade”, or empty them.")
    return Options("bisect")


def _options_for(button: str | None, files: Files) -> Options:
    """The job that a button on a repro's page stands for."""
    if button == "reduce":
        return Options("reduce")
    if button == "upgrade":
        return Options("upgrade")
    if button != "matrix":
        return Options("bisect")
    if load_repro(files).providers:
        return Options("matrix", provider="all")
    return Options("matrix", terraform="all")


def _typed_files(form: MultiDict[str]) -> dict[str, str]:
    """The text in each file's box on a repro's page, by the file's path."""
    texts = (text.replace("\r\n", "\n") for text in form.getall("text", []))
    return dict(zip(map(unquote, form.getall("path", [])), texts, strict=False))


def _submission(
    options: Options, example: str | None, pasted: str, spec: str, uploads: list[Upload]
) -> Submission:
    """What the front page's form submits. For a bisect, pasted text that is not Terraform is triaged."""
    folder = {each.name: each.data for each in uploads if each.field == "files" and each.name}
    archives = [each.data for each in uploads if each.field == "archive" and each.data]
    if example:
        return _checked(read_folder(example_folder(example))[0], options)
    if bool(pasted.strip()) + bool(folder) + len(archives) != 1:
        raise InputError("Give one thing to run: pasted text, a folder or an archive.")
    if archives:
        return _checked(unpack(archives[0]), options)
    if folder:
        inside = without_top_folder(folder)
        top = folder_name(min(folder).partition("/")[0]) if inside != folder else None
        return replace(_checked(inside, options), folder=top)
    may_be_report = options.kind == "bisect" and not spec.strip()
    if may_be_report and ("```" in pasted or Source("main.tf", pasted.encode()).doubtful):
        return check_report(pasted, replace(options, kind="triage"))
    files = {"main.tf": pasted.encode()}
    if spec.strip():
        files["repro.yaml"] = spec.encode()
    return _checked(files, options)


def _checked(files: Files, options: Options) -> Submission:
    accepted, notes = accept_files(files)
    return check_submission(accepted, options, notes)
