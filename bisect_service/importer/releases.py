"""Fits the versions that a report gives to the releases that can be had."""

from collections.abc import Mapping, Sequence
from typing import Any

import yaml

from bisect_service.domain import versions
from bisect_service.domain.components import KUBERNETES, OPENTOFU, TERRAFORM, name_of
from bisect_service.domain.errors import MissingRelease
from bisect_service.domain.revisions import revision
from bisect_service.repro.model import Files
from bisect_service.repro.spec_editor import as_yaml

Labels = Mapping[str, Sequence[str]]  # each component's releases, oldest first
_Slot = tuple[dict[str, str], str, str]  # a mapping in repro.yaml, a key of it, and that key's component


def with_available_releases(files: Files, labels: Labels) -> tuple[Files, list[str]]:
    """The draft with versions that a job accepts, and a sentence on each change.

    A reported release stays if its neighbours can stand in for it.
    """
    spec, notes = yaml.safe_load(files["repro.yaml"]), []
    reported = {}
    for stated, key, name in _slots(spec.get("reported", {}), labels):
        if not _taken_for(stated[key], labels[name], name):
            nearest = versions.neighbours(stated[key], labels[name], name)[-1]
            notes.append(f"{name_of(name)} {stated[key]} is not available, so {nearest} is reported.")
            stated[key] = nearest
        reported[name] = _taken_for(stated[key], labels[name], name)
    for step in (each for each in spec["steps"] if isinstance(each, dict)):
        for stated, key, name in _slots(step, labels):
            if versions.is_lacking(stated[key], labels[name]):
                older = versions.neighbours(stated[key], labels[name], name)[0]
                notes.append(f"{name_of(name)} {stated[key]} is not available, so a step has {older}.")
                stated[key] = older
    for stated, key, name in _slots(spec.get("good", {}), labels):
        good = _taken_for(stated[key], labels[name], name)[:1]
        if not good or revision(good[0]) >= revision((reported.get(name) or labels[name])[-1]):
            notes.append(f"No available release stands for the good {name_of(name)} {stated.pop(key)}.")
    if "good" in spec and not any(spec["good"].values()):
        del spec["good"]
    return {**files, "repro.yaml": as_yaml(spec).encode()} if notes else files, notes


def _slots(stated: dict[str, Any], labels: Labels) -> list[_Slot]:
    slots: list[_Slot] = []
    if TERRAFORM in stated:
        slots.append((stated, TERRAFORM, OPENTOFU if versions.is_opentofu(stated[TERRAFORM]) else TERRAFORM))
    if KUBERNETES in stated:
        slots.append((stated, KUBERNETES, KUBERNETES))
    for key in stated.get("providers", ()):
        slots += [
            (stated["providers"], key, name)
            for name in labels
            if f"/{name}".endswith(f"/{key}") and "/" in name
        ]
    return [slot for slot in slots if labels.get(slot[2])]


def _taken_for(text: str, labels: Sequence[str], name: str) -> list[str]:
    try:
        return versions.reported(text, labels, name)
    except MissingRelease:
        return []
