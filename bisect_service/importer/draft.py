"""Reads a report as a repro's files, with what was assumed and what is missing."""

from dataclasses import dataclass, replace

from bisect_service.domain.draft import Symptom
from bisect_service.domain.errors import InputError, LimitError
from bisect_service.importer.configuration import configuration_of
from bisect_service.importer.notes import Notes
from bisect_service.importer.objects import CRD_FILE, LIVE_FILE, OBJECTS_FILE, object_files
from bisect_service.importer.privacy import storable_files
from bisect_service.importer.providers import AWS, OFFLINE
from bisect_service.importer.report import BugReport, readings_of
from bisect_service.importer.spec import spec_file, steps_for
from bisect_service.repro.load import load_repro

MAX_REPORT_CHARACTERS = 2**20


@dataclass
class Draft:
    """A repro that was read from a report and has not been tried."""

    files: dict[str, bytes]
    assumed: list[str]
    missing: list[str]
    runnable: bool
    symptom: Symptom


def read_report(text: str) -> Draft:
    """Makes a draft of a report's text. Raises InputError if it has no Terraform configuration.

    The code is the body's, unless that cannot run and a comment's can.
    """
    if len(text) > MAX_REPORT_CHARACTERS:
        raise LimitError(
            f"the report is past the limit of {MAX_REPORT_CHARACTERS:,} characters; leave out its logs"
        )
    drafts = map(_draft_of, readings_of(text))
    first = next(drafts)
    return first if first.runnable else next((draft for draft in drafts if draft.runnable), first)


def _draft_of(report: BugReport) -> Draft:
    notes = Notes(missing=[f"The report lacks {what}." for what in report.pasted.unreadable])
    if report.is_from_comment:
        notes.assumed.append("The report itself has no code that can run, so that of a comment is used.")
    if not (report.pasted.blocks or report.pasted.json):
        notes.cannot_run_without("The configuration that the test file tests.")
    configuration = configuration_of(report, notes)
    texts = report.pasted.files | configuration.files
    steps = steps_for(report, configuration.is_edited, notes)
    read_files, objects = object_files(report.pasted.objects, texts, notes)
    texts |= read_files | objects
    if LIVE_FILE in objects and (report.symptom.at_read or report.symptom.drift):
        steps.insert(-1, {"cluster": LIVE_FILE})
        notes.assumed.append(f"Another writer makes the object what {LIVE_FILE} shows, before the last step.")
    for name in sorted(report.subjects - OFFLINE - {AWS}):
        notes.missing.append(f"The {name} provider's own service, which a sandbox cannot reach.")
    if AWS in report.subjects:
        notes.assumed.append("An emulator with an empty account takes the place of the reporter's AWS.")
    files = storable_files(texts, notes)
    cluster = [name for name in (CRD_FILE, OBJECTS_FILE) if name in objects]
    files["repro.yaml"] = spec_file(report, files, cluster, steps, notes)
    if notes.runnable:
        try:
            load_repro(files)
        except InputError as error:
            notes.cannot_run_without(f"A repair: {error}")
    return Draft(
        files,
        assumed=list(dict.fromkeys(notes.assumed)),
        missing=list(dict.fromkeys(notes.missing)),
        runnable=notes.runnable,
        # A pass says nothing if the code that should fail may be among what was left out.
        symptom=report.symptom if configuration.is_whole else replace(report.symptom, passes_wrongly=False),
    )
