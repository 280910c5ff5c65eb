"""Whether a trial run shows the failure that a report describes. Nothing else may claim that it does."""

import re
from typing import Literal

from bisect_service.domain.draft import Symptom
from bisect_service.domain.transcript import Entry
from bisect_service.importer.fingerprint import has_phrase, words_of
from bisect_service.importer.placeholders import MARK, is_made_up
from bisect_service.importer.references import references_in
from bisect_service.importer.symptom import type_in
from bisect_service.importer.trial import Trial
from bisect_service.importer.wording import detail_clauses
from bisect_service.outcome.diagnostics import Diagnostic, split_output
from bisect_service.outcome.mistakes import find_mistake
from bisect_service.outcome.verdict import define_bug, judge_run

# same: the reported failure. own: one that a gap in the draft or a placeholder causes, whatever its words.
# untold: a failure, where the report has nothing to hold it against. other: a pass, or another failure.
Finding = Literal["same", "own", "untold", "other"]

# No value is wrong enough to excuse these.
_ALWAYS_A_BUG = re.compile(r"Provider (?:produced|returned|encountered)|\bpanic\b|Plugin did not respond")
_IS_ABSENT = re.compile(r"(?i)not ?found|does(?: not|n't) exist|NoSuch")
_ABOUT_A_VALUE = re.compile(rf"{_IS_ABSENT.pattern}|invalid|malformed")
_FINDS_NOTHING = re.compile(rf"{_IS_ABSENT.pattern}|no (?:results|matching)|n't find|empty")
_MIN_CLAUSE_WORDS = 3
_MIN_QUOTED_WORDS = 6


def finding_of(trial: Trial, symptom: Symptom) -> Finding:
    """What a trial run says of a report."""
    run = trial.reading
    if judge_run(run, define_bug([run], has_symptom=bool(symptom.text))) != "bad":
        return "other"
    if symptom.passes_wrongly:
        if not run.passed_wrongly:
            return "other"
        return "own" if trial.placeholders else "same"
    if symptom.drift:
        return "same" if any(_has_drift(trial, entry, symptom) for entry in trial.transcript) else "other"
    if not symptom.text:
        if run.unsupported or run.outcome == "timeout" or any(is_ours(trial, e) for e in trial.errors):
            return "own"
        return "same" if quoted_in_prose(trial, symptom) else "untold"
    if not symptom.phrases:
        return "same" if _has_panic(trial, symptom) else "other"
    printed = (part for entry in trial.transcript for part in split_output(entry.output))
    alike = [part for part in printed if isinstance(part, Diagnostic) and _has_words(part, symptom)]
    if not alike:
        return "other"
    return "own" if all(is_ours(trial, error) for error in alike) else "same"


def quoted_in_prose(trial: Trial, symptom: Symptom) -> str | None:
    """The words of a run's error, if a report in which no error was recognised has them all the same."""
    if symptom.is_stated:
        return None
    for error in trial.errors:
        clauses = detail_clauses(error)
        can_be_sought = [each for each in clauses if len(words_of(each)) >= _MIN_CLAUSE_WORDS]
        is_enough = len(words_of(" ".join(can_be_sought))) >= _MIN_QUOTED_WORDS
        if is_enough and all(has_phrase(symptom.fingerprint, clause) for clause in can_be_sought):
            return max(can_be_sought, key=len)
    return None


def is_ours(trial: Trial, error: Diagnostic) -> bool:
    """Whether an error may come from what the draft lacks or makes up."""
    said, site = error.worded(), trial.site_of(error)
    if find_mistake([error]) or (site and is_made_up(site.path)):
        return True
    if _ALWAYS_A_BUG.search(said):
        return False
    if trial.placeholders_behind(error) or trial.made_up_blocks.intersection(trial.reached_by(error)):
        return True
    if site and site.block.startswith(("data", "import")) and _FINDS_NOTHING.search(said):
        return True  # the sandbox's cluster and account start empty
    if _IS_ABSENT.search(said) and trial.transcript[-1].step <= 1:
        return True  # and so does an object that the reporter had, before any step has made one
    values = (each.value.strip('"') for each in trial.placeholders if each.value.startswith('"'))
    return bool(_ABOUT_A_VALUE.search(said)) and any(
        re.search(rf"""["'(]{re.escape(value)}["')]""", said) for value in ("placeholder", *values)
    )


def _has_words(error: Diagnostic, symptom: Symptom) -> bool:
    said = error.worded().lower()
    own_type = type_in(error.worded(error.snippet))
    is_of_type = not (own_type and symptom.resource_type) or own_type == symptom.resource_type
    return is_of_type and all(phrase.lower() in said for phrase in symptom.phrases)


def _has_panic(trial: Trial, symptom: Symptom) -> bool:
    """A panic with no words is known by its function alone."""
    can_be_told = symptom.function or symptom.text != "panic: "
    is_crash = trial.reading.outcome == "crash"
    return bool(can_be_told) and is_crash and symptom.function in trial.transcript[-1].output


def _has_drift(trial: Trial, entry: Entry, symptom: Symptom) -> bool:
    # An edit changes something by right, so there the plan must have all that the report's has.
    enough = all if any(step.write for step in trial.repro.experiment.steps) else any
    for change in entry.drift:
        action, _, address = change.partition(" ")
        if action != symptom.drift or address.partition("[")[0] in trial.made_up_blocks:
            continue
        if symptom.resource_type and not re.search(rf"(?:^|\.){symptom.resource_type}\.", address):
            continue
        attributes = [each.attribute for each in entry.values or () if each.address == address]
        changed = " ".join(each for each in attributes if not _is_set_to_placeholder(trial, each))
        if attributes and not changed:
            continue
        if not (changed and symptom.attributes) or enough(name in changed for name in symptom.attributes):
            return True
    return False


def _is_set_to_placeholder(trial: Trial, attribute: str) -> bool:
    names = "|".join(re.findall(r"\w++", attribute))
    assigned = re.compile(rf'^[ \t]*+"?(?:{names})"?[ \t]*+=(.*+)', re.MULTILINE)
    values = "\n".join(value for text in trial.texts.values() for value in assigned.findall(text))
    made_up = {each.address for each in trial.placeholders}
    return MARK in values or any(each.root in made_up for each in references_in(values))
