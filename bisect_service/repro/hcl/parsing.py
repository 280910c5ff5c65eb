"""Parses Terraform's native syntax with tree-sitter, in time and memory that grow no faster than the file.

tree-sitter is linear on valid text, but each recovery from an error can cost as much as all before it.
So it is handed the text piece by piece, and is told that the text has ended once it has recovered too often.
"""

import gc
import re
import time
from collections.abc import Callable

import tree_sitter
import tree_sitter_hcl

MAX_RECOVERY_STEPS = 300  # in one file; a mistake takes a handful
MAX_READINGS = 4  # of a broken file's whole length; every unclosed comment is read to the end of the file

HCL = tree_sitter.Language(tree_sitter_hcl.language())
_EXPONENT = re.compile(rb"[eE](?<=\d[eE])[+-]?(?=\d)")
_PIECE_BYTES = 256
_RECOVERY_MESSAGES = ("detect_error", "recover_", "skip_token", "skip_unrecognized")
# Valid text takes well under this. It decides only how soon the careful parse starts, never the tree.
_SECONDS_A_BYTE = 2e-6
_SECONDS_TO_START = 0.002
_BYTES_BETWEEN_COLLECTIONS = 2**19
_parsed_since_collection = 0


def parse_native(data: bytes) -> tuple[tree_sitter.Node, bool]:
    """The file's tree, and whether the tree is free of errors and holds the whole file."""
    _free_old_trees(len(data))
    # The grammar has no 1e3. Values are read from the unmasked bytes.
    masked = _EXPONENT.sub(lambda match: b"0" * len(match[0]), data)
    if tree := _parse_if_valid(masked):
        return tree, True
    return _parse_carefully(masked)


def _free_old_trees(size: int) -> None:
    """Collects garbage as text is parsed: trees lie in reference cycles, and Python cannot see their size."""
    global _parsed_since_collection
    _parsed_since_collection += size
    if _parsed_since_collection > _BYTES_BETWEEN_COLLECTIONS:
        _parsed_since_collection = 0
        gc.collect()


def _parse_if_valid(data: bytes) -> tree_sitter.Node | None:
    """None as soon as it is slow, since tree-sitter tells of an error only in its log or at the end."""
    start = time.thread_time() + _SECONDS_TO_START
    tree, is_clean = _parse(data, lambda offset: time.thread_time() > start + offset * _SECONDS_A_BYTE)
    return tree if is_clean else None


def _parse_carefully(data: bytes) -> tuple[tree_sitter.Node, bool]:
    """Follows tree-sitter's log, which is slow, so that one file always ends at the same place."""
    recovery_steps = bytes_read = 0

    def follow(_: tree_sitter.LogType, message: str) -> None:
        nonlocal recovery_steps
        if message.startswith(_RECOVERY_MESSAGES):
            recovery_steps += 1

    def is_hopeless(_: int) -> bool:
        nonlocal bytes_read
        if recovery_steps:
            bytes_read += _PIECE_BYTES
        return recovery_steps > MAX_RECOVERY_STEPS or bytes_read > MAX_READINGS * (
            len(data) + 8 * _PIECE_BYTES
        )

    return _parse(data, is_hopeless, follow)


def _parse(
    data: bytes,
    should_stop: Callable[[int], bool],
    logger: Callable[[tree_sitter.LogType, str], None] | None = None,
) -> tuple[tree_sitter.Node, bool]:
    """`should_stop` is given the offset of each piece. Other threads can run between pieces."""
    piece = bytearray()  # one for all, since the binding never frees what `read` returns
    stopped = is_parsed = False

    def read(offset: int, _: tree_sitter.Point) -> bytearray:
        nonlocal stopped
        # A node's `text` is read through this too, at any later time.
        stopped = not is_parsed and (stopped or should_stop(offset))
        piece[:] = b"" if stopped else data[offset : offset + _PIECE_BYTES]
        return piece

    # The binding's own progress_callback cannot be used: before Python 3.14 it crashes the interpreter.
    tree = tree_sitter.Parser(HCL, logger=logger).parse(read).root_node
    is_parsed = True
    return tree, not (stopped or tree.has_error)
