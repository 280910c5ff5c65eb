"""Runs a repro with its real secrets, which stay in this process's memory."""

import hmac
import json
import re
from base64 import b64encode
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from urllib.parse import quote

from bisect_service.domain.experiment import Experiment, Held, Link, digest_of
from bisect_service.repro.aws import with_aws_of
from bisect_service.repro.files.accept import Accepted
from bisect_service.repro.files.old_side import OLD_SIDE, of_side
from bisect_service.repro.files.placeholders import is_folder_mark, is_placeholder, refuse_placeholders
from bisect_service.repro.hcl.syntax import Source
from bisect_service.repro.load import load_repro
from bisect_service.repro.model import Files, Repro
from bisect_service.repro.secrets.masks import Masks, is_distinctive, whole_words
from bisect_service.repro.secrets.private_content import TERRAFORMS_WORDS, PrivateContent
from bisect_service.repro.text import readable, saved_like

_SHORTEST_WORD = 4
_LINE_BREAK = r"[\s\u2502]+"  # Terraform wraps a message at its spaces, inside a frame


@dataclass(frozen=True)
class Holding:
    """The real files of a repro, for as long as a local command runs it."""

    accepted: Accepted = field(repr=False)
    key: Callable[[], bytes]  # without which no one can test a guess at a secret against a cell's key

    def load(self, files: Files) -> Repro:
        """The repro of the stored files, or of a part of them, with the real values held for its runs."""
        repro = replace(load_repro(files), is_real=True, left_out=tuple(self.accepted.left_out))
        real_files = revealed(self.accepted, files)
        refuse_placeholders(real_files)
        unstored = self.accepted.unstored
        if real_files == files and not unstored:
            return repro
        real = repro if real_files == files else load_repro(real_files)
        if not unstored and not repro.old_experiment and real.experiment.digest == repro.experiment.digest:
            return repro
        scrub = self._scrubber(repro)
        old = None
        if repro.old_experiment and real.old_experiment:
            old = self._holding(repro.old_experiment, real.old_experiment, of_side(OLD_SIDE, unstored), scrub)
        return replace(
            repro,
            experiment=self._holding(repro.experiment, real.experiment, of_side("", unstored), scrub),
            old_experiment=old,
            sources=_sources_to_check(repro.sources, real_files),
        )

    def _holding(
        self, stored: Experiment, real: Experiment, unstored: dict[str, bytes], scrub: Callable[[str], str]
    ) -> Experiment:
        """The stored experiment, with what the real one has in its place held for its runs."""
        differing = {path: data for path, data in real.files.items() if stored.files.get(path) != data}
        objects = real.objects if real.objects != stored.objects else ()
        first, *later = real.steps
        first = replace(first, remove=(*first.remove, *filter(is_folder_mark, unstored)))
        held = Held(unstored | differing, (first, *later), objects, scrub, real.release_overlays)
        identity = real.digest + digest_of(unstored) if unstored else real.digest
        held_key = hmac.new(self.key(), identity.encode(), "sha256").hexdigest()
        # A private variables file can decide what the backing services are, and which files are generated.
        shared = {path: data for path, data in stored.files.items() if path in real.files}
        return replace(
            with_aws_of(stored, real), files=shared, cluster=real.cluster, held=held, held_key=held_key
        )

    def _scrubber(self, repro: Repro) -> Callable[[str], str]:
        accepted = self.accepted
        withheld = {
            path: accepted.real[path] for path, data in accepted.files.items() if is_placeholder(data)
        }
        scrub_secrets = _secrets_scrubber(accepted, repro)
        private = PrivateContent(withheld, accepted.unstored, accepted.files, (*repro.symptom, *repro.accept))
        return lambda output: private.scrub(scrub_secrets(output))


def _sources_to_check(stored: Files, real_files: Files) -> dict[str, bytes]:
    """The files for the syntax check. A private one with an error is checked with stand-ins for its words."""
    sources = dict(stored)
    for path, data in stored.items():
        if is_placeholder(data) and (source := Source(path, real_files[path])).doubtful:
            masks = Masks()
            pieces = re.split(r"(\w+)", source.data.decode())
            pieces[1::2] = map(masks.filled, pieces[1::2])
            sources[path] = "".join(pieces).encode()
    return sources


def revealed(accepted: Accepted, files: Files) -> dict[str, bytes]:
    """The stored files, or what `reduce` has left of them, with their real values again."""
    real = dict(files)
    for path, data in files.items():
        spellings = accepted.concealed.spellings.get(path)
        if data == accepted.files.get(path):
            real[path] = accepted.real[path]
        elif spellings and not isinstance(data, Link):
            pieces = re.split(f"({whole_words(spellings).pattern})", readable(data))
            pieces[1::2] = [spellings[piece] for piece in pieces[1::2]]
            real[path] = saved_like(data, "".join(pieces))
    return real


def _secrets_scrubber(accepted: Accepted, repro: Repro) -> Callable[[str], str]:
    """Puts stand-ins into output. A plain word is replaced only where it is likely to be the secret."""
    forms = dict(form for pair in accepted.concealed.stand_ins.items() for form in _forms(*pair))
    sought = [pattern.text for pattern in (*repro.symptom, *repro.accept)]
    common = "\n".join([TERRAFORMS_WORDS, *map(readable, accepted.files.values())]).lower()
    rules = []
    for real in sorted(forms, key=len, reverse=True):
        if any(real in text for text in sought):  # it is stored there, and the verdict depends on it
            continue
        text = _LINE_BREAK.join(map(re.escape, real.split()))
        if is_distinctive(real):
            pattern = text
        elif len(real) >= _SHORTEST_WORD and real.lower() not in common:
            pattern = rf"(?<![^\W_]){text}(?![^\W_])"
        else:
            pattern = rf"""(?:(?<=["'=])|(?<== )){text}(?![\w.-])"""
        rules.append((re.compile(pattern), forms[real].strip().replace("\\", r"\\")))

    def scrub(output: str) -> str:
        for pattern, stand_in in rules:
            output = pattern.sub(stand_in, output)
        return output

    return scrub


def _forms(real: str, stand_in: str) -> Iterator[tuple[str, str]]:
    """The ways in which a program may print a value, each with what to show in its place."""
    encodings: list[Callable[[str], str]] = [
        str,
        lambda text: json.dumps(text)[1:-1],
        lambda text: json.dumps(text, ensure_ascii=False)[1:-1],
        lambda text: re.sub("[<>&]", lambda found: f"\\u{ord(found[0]):04x}", json.dumps(text)[1:-1]),  # Go
        lambda text: quote(text, safe="", errors="replace"),
        lambda text: b64encode(text.encode(errors="replace")).decode(),
    ]
    yield from ((encode(real), encode(stand_in)) for encode in reversed(encodings) if real.strip())
    lines = [line.strip() for line in real.splitlines()]
    for line in lines:
        if len(lines) > 1 and len(line) >= _SHORTEST_WORD and not line.startswith("-----"):
            yield line, "A" * len(line)
