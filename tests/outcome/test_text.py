import pytest

from bisect_service.outcome.text import flatten, strip_colour
from tests.outcome.captured import entry


@pytest.mark.parametrize(
    ("printed", "plain"),
    [
        ("\x1b[31m│\x1b[0m \x1b[1mError\x1b[0m\r\n\tx", "│ Error\n\tx"),
        ("a\x1b]0;title\x07b", "ab"),
        ("a\x1b]8;;file\x1b\\link\x1b]8;;\x1b\\b", "alinkb"),
        ("a\x1b[2J\x1bc\x08\x00\x9b\u202eb", "ab"),
        ("cut short\x1b", "cut short"),
        ("größe 日本", "größe 日本"),
    ],
)
def test_only_printable_text_is_left(printed, plain):
    assert strip_colour(printed) == plain


def test_frames_and_wrapping_make_no_difference():
    framed, plain = entry("tuple-length_1.5.7_2.35.1-framed"), entry("tuple-length_1.5.7_2.35.1.")
    assert flatten(framed.output).partition("Error:")[2] == flatten(plain.output).partition("Error:")[2] != ""


def test_old_rules_are_frames_but_operators_are_not():
    assert flatten("  4: a || b\n    |----------------\n    | a is true\n") == "4: a || b a is true"
