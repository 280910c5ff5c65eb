"""Structural OpenAPI schemas, and values that the API server accepts for them."""

from random import Random
from typing import Any

from bench.differential.hcl import Entries, walk

Schema = dict[str, Any]
PRESERVE = "x-kubernetes-preserve-unknown-fields"
INT_OR_STRING = "x-kubernetes-int-or-string"
_BARE_OBJECT = {"type": "object"}

NAMES = ["host", "port", "mode", "size", "rules", "items", "config", "limits", "tags", "routes", "weight"]
KEYS = ["a", "b", "main", "extra", "app.example/tier"]
WORDS = ["alpha", "beta", "http", "10s", "/data", "on"]


def array_of(item: Schema) -> Schema:
    return {"type": "array", "items": item}


def map_of(item: Schema) -> Schema:
    return {"type": "object", "additionalProperties": item}


def object_of(properties: dict[str, Schema]) -> Schema:
    return {"type": "object", "properties": properties}


def draw_spec(rng: Random) -> Schema:
    """The schema of a kind's `spec`."""
    properties = {name: _schema(rng, 3) for name in rng.sample(NAMES, rng.randint(2, 4))}
    if rng.random() < 0.55:
        properties[rng.choice(NAMES)] = _around_untyped(rng)
    return object_of(properties)


def draw_simple_properties(rng: Random) -> dict[str, Schema]:
    """A few properties that seldom fail by themselves."""
    return {name: _schema(rng, 1) for name in rng.sample(NAMES, rng.randint(1, 3))}


def _schema(rng: Random, depth: int) -> Schema:
    kind = rng.choices(["leaf", "object", "array", "map"], [5, depth, depth, depth / 2])[0]
    if kind == "leaf":
        schema = _leaf(rng)
    elif kind == "object":
        schema = object_of({name: _schema(rng, depth - 1) for name in rng.sample(NAMES, rng.randint(1, 3))})
        if rng.random() < 0.12:
            schema[PRESERVE] = True
    else:
        schema = (array_of if kind == "array" else map_of)(_schema(rng, depth - 1))
    if rng.random() < 0.1:
        schema["nullable"] = True
    # The server refuses a default that pruning would change.
    if rng.random() < 0.08 and all(part != _BARE_OBJECT for _, part in walk(schema)):
        schema["default"] = draw_value(rng, schema)
    return schema


def _leaf(rng: Random) -> Schema:
    leaves: list[tuple[float, Schema]] = [
        (8, {"type": "string"}),
        (3, {"type": "integer"}),
        (1, {"type": "integer", "minimum": 0, "maximum": 1000}),
        (2, {"type": "number"}),
        (2, {"type": "boolean"}),
        (1.5, {INT_OR_STRING: True}),
        (1, {INT_OR_STRING: True, "anyOf": [{"type": "integer"}, {"type": "string"}]}),
        (0.3, {"type": "string", "format": "int-or-string"}),
        (1.5, {PRESERVE: True}),
        (1.5, {"type": "object", PRESERVE: True}),
        (0.3, {**_BARE_OBJECT}),
    ]
    return rng.choices([leaf for _, leaf in leaves], [weight for weight, _ in leaves])[0]


def _around_untyped(rng: Random) -> Schema:
    """Containers around a node without a fixed type, where releases differ most."""
    schema: Schema = rng.choice(
        [{PRESERVE: True}, {PRESERVE: True}, {"type": "object", PRESERVE: True}, {INT_OR_STRING: True}]
    )
    for layer in reversed(rng.choice(["a", "m", "ao", "ao", "mo", "aoa", "aoao", "aa", "mm", "moa", "aom"])):
        if layer == "o":
            schema = object_of({"name": {"type": "string"}, rng.choice(NAMES): schema})
        else:
            schema = array_of(schema) if layer == "a" else map_of(schema)
    return schema


def draw_value(rng: Random, schema: Schema) -> Any:
    if "properties" in schema:
        chosen = [name for name in schema["properties"] if rng.random() < 0.8] or [*schema["properties"]][:1]
        return {name: draw_value(rng, schema["properties"][name]) for name in chosen}
    if "additionalProperties" in schema:
        keys = rng.sample(KEYS, rng.choice([1, 1, 2, 2, 3]))
        return Entries({key: draw_value(rng, schema["additionalProperties"]) for key in keys})
    if "items" in schema:
        return [draw_value(rng, schema["items"]) for _ in range(rng.choice([1, 1, 1, 2, 2, 2, 3]))]
    if INT_OR_STRING in schema:
        return rng.choice([80, 8080, "http", "25%", "443"])
    match schema.get("type"):
        case "string":
            return rng.choice(WORDS)
        case "integer":
            return rng.randint(0, 99)
        case "number":
            return rng.choice([1, 20, 0.5, 2.25, 7, 0.1])
        case "boolean":
            return rng.random() < 0.5
        case "object":
            return draw_free_object(rng, 1)
    return _free(rng, 2)


def draw_free_object(rng: Random, depth: int) -> dict[str, Any]:
    return {name: _free(rng, depth) for name in rng.sample(NAMES, rng.randint(1, 3))}


def evened(rng: Random, value: Any) -> Any:
    """The value with every element of a list or map shaped like the first, as people often write them."""
    if isinstance(value, Entries):
        return Entries(zip(value, evened(rng, [*value.values()]), strict=True))
    if isinstance(value, dict):
        return {key: evened(rng, child) for key, child in value.items()}
    if isinstance(value, list):
        first = evened(rng, value[0])
        return [first, *(_vary_leaves(rng, first) for _ in value[1:])]
    return value


def _vary_leaves(rng: Random, value: Any) -> Any:
    """A value of the same shape."""
    if isinstance(value, dict):
        return type(value)({key: _vary_leaves(rng, child) for key, child in value.items()})
    if isinstance(value, list):
        return [_vary_leaves(rng, item) for item in value]
    if isinstance(value, bool):
        return not value
    return rng.choice(WORDS) if isinstance(value, str) else value + 1


def _free(rng: Random, depth: int) -> Any:
    match rng.choices(["primitive", "object", "array"], [3, depth, depth])[0]:
        case "object":
            return draw_free_object(rng, depth - 1)
        case "array":
            return [_free(rng, depth - 1) for _ in range(rng.randint(1, 3))]
    return rng.choice([*WORDS, 1, 30, True])
