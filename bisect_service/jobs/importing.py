"""Accepting a job that starts from a bug report."""

from dataclasses import replace

from bisect_service.domain.draft import DraftNotes
from bisect_service.domain.errors import InputError
from bisect_service.domain.options import JobOptions, Options
from bisect_service.importer.draft import read_report
from bisect_service.jobs.submit import Submission, check_submission
from bisect_service.planners.import_report import as_answer_of, import_result
from bisect_service.planners.registry import KINDS, check_options
from bisect_service.repro.files.archive import pack


def check_report(report: str, options: Options) -> Submission:
    """Reads a report as a draft. An import of one that cannot run has its result at once."""
    check_options(options)
    draft, stored_options = read_report(report), JobOptions.of(options)
    if draft.runnable:
        notes = DraftNotes(tuple(draft.assumed), tuple(draft.missing), draft.symptom)
        return check_submission(draft.files, replace(stored_options, draft=notes))
    if not KINDS[options.kind].needs_report:
        raise InputError(f"the report is not enough to run. Add: {' '.join(draft.missing)}")
    result = import_result(draft.files, draft.assumed, draft.missing, reproduces=None)
    return Submission(
        result.repro, None, pack(draft.files), stored_options, (), as_answer_of(options.kind, result)
    )
