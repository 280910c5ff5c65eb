"""Reduces the output of `terraform show -json` to values that can be compared and stored."""

import hashlib
import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

from bisect_service.domain.documents import Json
from bisect_service.domain.trials import Changes, PlanAction, Planned, Scalar, Value
from bisect_service.outcome.text import shorten

OUTPUT = "output."
_MAX_SHOWN_CHARACTERS = 200
_OF_A_COLLECTION = "+"  # begins the digest of a collection that is kept as one value
_SHORTEST_SECRET = 4  # a shorter text turns up in other values by chance
_ACTIONS: dict[tuple[str, ...], PlanAction] = {
    ("create",): "create",
    ("update",): "update",
    ("delete",): "delete",
    ("delete", "create"): "replace",
    ("create", "delete"): "replace",
    ("create", "forget"): "replace",
}
_Path = tuple[str | int, ...]


@dataclass(frozen=True)
class PlanReader:
    """Reads plans so that no secret is kept."""

    key: bytes = b""  # of the digests; one that is never stored keeps a secret from being guessed
    scrub: Callable[[str], str] = str  # puts stand-ins in place of the secrets in a text
    # The plan's sensitive texts. A provider may copy one to an attribute that has no mark.
    sensitive: frozenset[str] = frozenset()

    def changes(self, plan: Json) -> Changes:
        """What the plan would do. Reads, imports and moves change nothing, and are left out."""
        every = {each["address"]: each["change"] for each in plan.get("resource_changes") or ()}
        every |= {OUTPUT + name: change for name, change in (plan.get("output_changes") or {}).items()}
        reader = replace(self, sensitive=frozenset(_sensitive_texts(every.values())))
        return {
            self.scrub(address): reader._planned(change, _marks(address, change))
            for address, change in every.items()
            if tuple(change["actions"]) in _ACTIONS
        }

    def outputs(self, shown: Json) -> Changes:
        """What `terraform output -json` shows, as the plan that would create those outputs."""
        created = {
            name: {
                "actions": ["create"],
                "after": each["value"],
                "before_sensitive": False,
                "after_sensitive": each["sensitive"],
            }
            for name, each in shown.items()
        }
        return self.changes({"output_changes": created})

    def _planned(self, change: Json, marks: Sequence[Any]) -> Planned:
        before, after = (self._values(change.get(side), marks) for side in ("before", "after"))
        same = {name for name, value in before.items() if after.get(name) == value}
        unknown = [path for path, is_unknown in _leaves(change.get("after_unknown"), ()) if is_unknown]
        unknown_names = [self._name(_visible_part(path, marks)) for path in unknown]
        # What a value was says nothing until the new one is known.
        same |= {name for name in before if is_among(name, unknown_names) and name not in after}
        forcing = change.get("replace_paths") or ()
        return Planned(
            _ACTIONS[tuple(change["actions"])],
            before={name: value for name, value in before.items() if name not in same},
            after={name: value for name, value in after.items() if name not in same},
            unknown=unknown_names,
            forced_by=self._name(_visible_part(tuple(forcing[0]), marks)) if forcing else None,
        )

    def _values(self, data: Any, marks: Sequence[Any], path: _Path = ()) -> dict[str, Value]:
        """Each value under `path`. A sensitive collection is one value, since its keys are secret too."""
        if data is None or data in ([], {}):
            return {}
        is_marked = any(mark is True for mark in marks)
        if is_marked and isinstance(data, dict | list):
            parts = self._values(data, (), path)
            return {self._name(path): _as_one(parts)} if parts else {}
        if is_marked or (isinstance(data, str) and any(text in data for text in self.sensitive)):
            return {self._name(path): Value(self._digest(data), None, is_sensitive=True)}
        if not isinstance(data, dict | list):
            return {self._name(path): Value(self._digest(data), self._shown(data))}
        values: dict[str, Value] = {}
        for key, part in _parts(data):
            values |= self._values(part, [_mark_of(mark, key) for mark in marks], (*path, key))
        return values

    def _digest(self, data: Any) -> str:
        text = json.dumps(data, sort_keys=True)
        return hashlib.blake2b(text.encode(), key=self.key, digest_size=8).hexdigest()

    def _shown(self, data: Scalar) -> Scalar:
        text = data if isinstance(data, str) else json.dumps(data)
        scrubbed = self.scrub(text)
        if isinstance(data, str) or scrubbed != text:
            return shorten(scrubbed, _MAX_SHOWN_CHARACTERS)
        return data

    def _name(self, path: _Path) -> str:
        """An attribute as Terraform writes it. A value that is no collection has the empty name."""
        steps = (
            f".{key}"
            if isinstance(key, str) and key.isidentifier()
            else f"[{json.dumps(key, ensure_ascii=False)}]"
            for key in path
        )
        return self.scrub("".join(steps).removeprefix("."))


def is_among(name: str, attributes: Iterable[str]) -> bool:
    """Whether an attribute is one of these, or a part of one."""
    return any(not each or name == each or name.startswith((f"{each}.", f"{each}[")) for each in attributes)


def joined_like(values: Mapping[str, Value], other: Mapping[str, Value]) -> dict[str, Value]:
    """These values, with each collection made one value where `other` has it as one.

    Two releases need not agree on what is sensitive, and so on which collections are kept whole.
    """
    joined = dict(values)
    for whole, value in other.items():
        if value.digest.startswith(_OF_A_COLLECTION) and whole not in joined:
            parts = {name: joined.pop(name) for name in list(joined) if is_among(name, [whole])}
            if parts:
                joined[whole] = _as_one(parts)
    return joined


def _as_one(parts: Mapping[str, Value]) -> Value:
    """A sensitive collection. Its digest is a sum, so it is the same however the parts were grouped."""
    total = 0
    for name, part in parts.items():
        if part.digest.startswith(_OF_A_COLLECTION):
            total += int(part.digest.removeprefix(_OF_A_COLLECTION))
        else:
            total += int.from_bytes(hashlib.blake2b(f"{part.digest}{name}".encode(), digest_size=8).digest())
    return Value(f"{_OF_A_COLLECTION}{total % 2**64}", None, is_sensitive=True)


def _marks(address: str, change: Json) -> list[Any]:
    """What is sensitive before and after. Before 0.15 a plan does not say, so everything may be."""
    marks = [change.get("before_sensitive", True), change.get("after_sensitive", True)]
    if address.startswith(OUTPUT) or not any(mark is True for mark in marks):
        return marks
    # The names of a resource's own attributes are no secret.
    sides = (change.get(side) or {} for side in ("before", "after", "after_unknown"))
    return [{name: True for side in sides for name in side}]


def _sensitive_texts(changes: Iterable[Json]) -> Iterator[str]:
    for change in changes:
        for side in ("before", "after"):
            for path, value in _leaves(change.get(side), ()):
                is_telling = isinstance(value, str) and len(value) >= _SHORTEST_SECRET
                if is_telling and reduce(_mark_of, path, change.get(f"{side}_sensitive")) is True:
                    yield value


def _parts(data: Json | list[Any]) -> Iterator[tuple[Any, Any]]:
    return iter(data.items()) if isinstance(data, dict) else enumerate(data)


def _leaves(data: Any, path: _Path) -> Iterator[tuple[_Path, Any]]:
    if isinstance(data, dict | list):
        for key, part in _parts(data):
            yield from _leaves(part, (*path, key))
    else:
        yield path, data


def _mark_of(mark: Any, key: str | int) -> Any:
    """The marks of sensitivity for one part of a collection. They have the collection's own shape."""
    if isinstance(mark, dict):
        return mark.get(key)
    if isinstance(mark, list):
        return mark[key] if isinstance(key, int) and key < len(mark) else None
    return mark


def _visible_part(path: _Path, marks: Sequence[Any]) -> _Path:
    """The path as far as its first sensitive collection."""
    for length, key in enumerate(path):
        if any(mark is True for mark in marks):
            return path[:length]
        marks = [_mark_of(mark, key) for mark in marks]
    return path
