import re
from dataclasses import replace

import pytest

from tests.outcome.captured import KINDS, entries, entry, failed, passed, read

FAILING = [kind for kind in KINDS if entry(kind).exit_code != 0]


def signature(*transcript):
    return read(*transcript).signature


@pytest.mark.parametrize("kind", FAILING)
def test_one_failure_has_one_signature_under_every_release(kind):
    assert len({signature(each) for each in entries(kind)}) == 1


def test_different_failures_stay_apart():
    assert len({signature(entry(kind)) for kind in FAILING}) == len(FAILING)


@pytest.mark.parametrize("kind", FAILING)
def test_names_places_and_addresses_do_not_count(kind):
    original = entry(kind)
    output = original.output
    for pattern, replacement in [
        (r"\b((?:kubernetes|random|terraform)_[a-z]+|var)\.\w+", r"\1.renamed"),
        (r"main\.tf", "modules/app/other.tf"),
        (r"(line |goroutine |\.go:)(\d+)", r"\g<1>7\2"),
        (r"0x[0-9a-f]+", "0xabc"),
        (r"\"(\w+)\":tftypes\.\w+(?=[,\]])", r'"x\1":tftypes.List[tftypes.Bool]'),
    ]:
        output = re.sub(pattern, replacement, output)
    assert signature(replace(original, output=output)) == signature(original)


def test_the_order_of_errors_does_not_count():
    first, second = entry("index").output, entry("float").output
    assert read(failed(first + second)) == read(failed(second + first))


def test_each_of_several_errors_is_found():
    for each in entries("two-resources"):
        signatures = set(read(each).signatures)
        assert len(signatures) == 2
        assert signatures > set(read(entry("bounds")).signatures)


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [
        (
            'Error: Get "https://127.0.0.1:4001/api": dial tcp 127.0.0.1:4001: connection refused',
            'Error: Get "https://127.0.0.1:38211/apis": dial tcp 127.0.0.1:38211: connection refused',
            True,
        ),
        ("Error: expired at 2024-01-02T03:04:05Z", "Error: expired at 2025-11-12T13:14:15Z", True),
        ("Error: Cycle: local.a, local.b", "Error: Cycle: var.c, random_id.d, local.e", True),
        ('Error: secrets "a" not found', 'Error: secrets "b" not found', True),
        (
            "Error: rpc error: code = Unknown desc = no such kind",
            "Error: Plugin error\n\nThe plugin returned an unexpected error from ReadResource: "
            "rpc error: code = Unknown desc = no such kind",
            True,
        ),
        ("Error: Client Error\n\nquota exceeded", "Error: Client Error\n\nname is taken", False),
        ("Error: API error\n\nstatus code 403", "Error: API error\n\nstatus code 500", False),
        (
            'Error: Unsupported argument\n\n"wait" is not expected here.',
            'Error: Unsupported argument\n\n"force" is not expected here.',
            False,
        ),
        (
            'Error: Unsupported argument\n\n"wait" is not expected here.',
            'Error: Unsupported argument\n\n"wait" is not expected here. Did you mean "wit"?',
            True,
        ),
        (
            'Error: Error in function call\n\nCall to function "jsondecode" failed: EOF.',
            'Error: Error in function call\n\nCall to function "yamldecode" failed: EOF.',
            False,
        ),
    ],
)
def test_pairs_of_errors(one, other, same):
    assert (signature(failed(one)) == signature(failed(other))) is same


def test_drift_is_told_apart_by_action_and_type():
    def of(change):
        return signature(passed(drift=(change,)))

    assert of("replace random_pet.a") == of('replace module.m["x.y"].random_pet.b[0]')
    assert len({of("replace random_pet.a"), of("update random_pet.a"), of("replace random_id.a")}) == 3
