"""Replaces the secrets in a repro with stand-ins of the same form, on the same lines."""

import json
import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from functools import cache

from bisect_service.domain.errors import Place
from bisect_service.domain.experiment import Link
from bisect_service.repro.files.links import followed, links_in, real_paths
from bisect_service.repro.files.old_side import in_side, of_side, paths_of_side, sides_of, with_old_notes
from bisect_service.repro.files.paths import SOURCE_SUFFIXES, SPEC_NAMES, is_backup
from bisect_service.repro.files.placeholders import is_placeholder, marked_private, placeholder_for
from bisect_service.repro.hcl.syntax import Edit, Node
from bisect_service.repro.model import Files
from bisect_service.repro.secrets.in_other_files import ValueEdit, data_edits, masked_assignments, spec_edits
from bisect_service.repro.secrets.leaks import secret_spans
from bisect_service.repro.secrets.masks import Masks, is_distinctive, is_stand_in, pem_label, whole_words
from bisect_service.repro.secrets.values import SecretValue, SecretValues
from bisect_service.repro.spec import Spec, spec_or_default
from bisect_service.repro.text import decode, readable, saved_like

_SETTINGS_BLOCK = re.compile(r'^[^#\n]*?\b(?:(?:provider|backend)"?[\s:]*+["\u201c{]|cloud"?[\s:]*+\{)', re.M)
_CERTIFICATE_DATA = re.compile(r"(?<=client-certificate-data)(\W++)([\w+/=]++)")
# In a variables file: a string, a name that is assigned, or any other word.
_STRING_NAME_OR_WORD = re.compile(
    r'"((?:\\.|[^"\\])*+)"|[\w-]++[ \t]*+=[ \t]*+(?=["\[{\d])|([^\s"\[\]{},]++)'
)
_BRANCH = re.compile(r'(?<=[?:])(\s*+")((?:\\.|[^"\\$\n])++)(?=")')


@dataclass
class Concealed:
    """A repro's files with stand-ins, and all that is needed to take that back."""

    files: dict[str, bytes]
    notes: list[str] = field(default_factory=list)
    # Each stand-in, by its real value.
    stand_ins: dict[str, str] = field(default_factory=dict, repr=False)
    # By path: what was written in the file, by the text that took its place.
    spellings: dict[str, dict[str, str]] = field(default_factory=lambda: defaultdict(dict), repr=False)


def conceal(files: Files, private: Collection[str], withheld: Collection[str]) -> Concealed:
    """Takes the secrets out of a repro's files.

    The `private` files are also searched for whatever looks like a secret. A file that is `withheld`
    becomes a placeholder, unless stand-ins have replaced all of its values.

    The two sides of an upgrade share their stand-ins, so a secret that either knows of is taken out of both.
    """
    all_text = cache(lambda: "\n".join(map(readable, files.values())))
    masks = Masks(lambda text: text in all_text())
    sides = {side: _Concealing(of_side(side, files), masks) for side in sides_of(files)}
    for concealing in sides.values():
        concealing.replace_known_secrets()
    known = dict(masks.given)
    whole = Concealed({}, stand_ins=masks.given)
    for side, concealing in sides.items():
        part = concealing.finish(known, paths_of_side(side, private), paths_of_side(side, withheld))
        whole.files |= in_side(side, part.files)
        whole.spellings |= in_side(side, part.spellings)
        whole.notes = with_old_notes(whole.notes, part.notes) if side else part.notes
    return whole


def masked_text(text: str, masks: Masks | None = None) -> str:
    """The text, with stand-ins for all that looks like a secret."""
    masks = masks or Masks()
    pieces, position = [], 0
    for span in secret_spans(text):
        pieces += [text[position : span.start], masks.in_place(text[span.start : span.end])]
        position = span.end
    masked = "".join([*pieces, text[position:]])
    # A client checks that its certificate belongs to its key.
    return _CERTIFICATE_DATA.sub(lambda found: found[1] + masks.in_place(found[2]), masked)


class _Concealing:
    def __init__(self, files: Files, masks: Masks) -> None:
        self._real_paths = real_paths(files, links_in(files))
        self._files = followed(files)
        self._masks = masks
        self._result = Concealed(dict(files), stand_ins=self._masks.given)
        self._notes: list[tuple[str, str]] = []  # each with the file that it is about
        self._spec = spec = spec_or_default(self._files)
        steps, var_files = [each.step for each in spec.steps], spec.var_file_paths(self._files)
        self._found = SecretValues(self._files, steps, spec.root, spec.overlays, var_files)

    def replace_known_secrets(self) -> None:
        """Replaces the values that the configuration itself shows to be secret."""
        self._replace_in_sources()
        self._replace_in_spec()
        self._replace_in_data_files()
        self._replace_assignments()

    def finish(self, known: dict[str, str], private: Collection[str], withheld: Collection[str]) -> Concealed:
        """Replaces the copies of `known` secrets, and deals with the private files."""
        known = {real: mask for real, mask in known.items() if self._is_unmistakable(real)}
        searched = sorted((self._files.keys() & private).difference(withheld))
        for path in searched:
            self._rewrite(path, masked_text(readable(self._result.files[path]), self._masks))
        self._replace_copies(known)
        for path in searched:
            self._mark_private(path)
        for path in sorted(self._files.keys() & withheld):
            self._withhold(path)
        self._result.notes = list(dict.fromkeys(note for _, note in self._notes))
        return self._result

    def _replace_in_data_files(self) -> None:
        whole_files = dict(self._found.whole_files)
        for path, parts in self._found.file_parts.items():
            text = readable(self._result.files[self._real_paths[path]]).replace("\r\n", "\n")
            edits = None if path in whole_files else data_edits(text, parts, self._masks)
            if edits is None:
                whole_files.setdefault(path, min(parts.values()))
            else:
                self._apply(path, text, edits)
        for path, name in whole_files.items():
            text = readable(self._files[path])
            value = text if pem_label(text) else text.strip()
            self._rewrite(path, text.replace(value, self._masks.stand_in(value)), name)

    def _replace_assignments(self) -> None:
        """Replaces what a script, a Makefile or a README gives to a secret variable."""
        for path, data in self._result.files.items():
            if self._found.inputs and path not in SPEC_NAMES and not isinstance(data, Link):
                self._rewrite(path, masked_assignments(readable(data), self._found.inputs, self._masks))

    def _mark_private(self, path: str) -> None:
        """Keeps a private Terraform or cluster file from being published."""
        data = self._result.files[path]
        is_plain_json = path.endswith(".json") and not path.endswith(SOURCE_SUFFIXES)  # it has no comments
        if is_backup(path) or is_plain_json:
            return
        text = readable(data)
        if (marked := marked_private(path, text)) != text:
            self._result.files[path] = saved_like(data, marked)
            note = f"{path} is git-ignored or hidden. It was stored, so the repro cannot be published."
            self._notes.append((path, note))

    def _withhold(self, path: str) -> None:
        text = readable(self._files[path])
        if text.startswith("-----BEGIN") and "PRIVATE KEY" in (pem_label(text) or ""):
            self._rewrite(path, self._masks.stand_in(text), "the key")
        if is_placeholder(self._files[path]) or self._holds_only_stand_ins(path):
            return
        self._result.files[path] = placeholder_for(path)
        self._result.spellings.pop(path, None)
        self._notes = [each for each in self._notes if each[0] != path]
        self._notes.append((path, f"{path} is private, so only its name was stored."))

    def _holds_only_stand_ins(self, path: str) -> bool:
        text = readable(self._result.files[path])
        if path in self._found.variable_files and not path.endswith(".json"):
            values = ("".join(groups) for groups in _STRING_NAME_OR_WORD.findall(text))
            return "<<" not in text and all(map(is_stand_in, values))
        is_replaced = self._result.files[path] != self._files[path] or path in self._found.whole_files
        is_variables = path in self._found.variable_files
        if is_replaced or is_variables or pem_label(text):
            return is_stand_in(text)
        return not text.strip()

    def _replace_in_sources(self) -> None:
        values = defaultdict(list)
        for value in self._found.values:
            values[self._real_paths[value.node.source.path]].append(value)
        sources = {self._real_paths[path] for path in self._found.paths}
        for path in sorted(sources):
            text = readable(self._files[path])
            has_settings = bool(_SETTINGS_BLOCK.search(text))
            if not (has_settings or self._found.names):
                continue
            source = self._found.source(path)
            if source:
                edits = {edit for value in values[path] for edit in self._edits(path, value)}
                if edits := edits | set(self._emptied_backends(source.root)):
                    self._result.files[path] = source.edited(edits)
            if source is None or source.doubtful:
                self._replace_by_name(path, "")
                if has_settings or path in self._found.variable_files or "sensitive" in text:
                    self._rewrite(path, masked_text(readable(self._result.files[path]), self._masks))
            else:
                self._replace_by_name(path, r"(?:#|//)[ \t]*+")  # such as last year's password

    def _edits(self, path: str, value: SecretValue) -> Iterator[Edit]:
        node = value.node
        if value.literal is None:
            text = _BRANCH.sub(lambda found: found[1] + self._masks.filled(found[2]), node.text)
            for part in node.template or ():
                if isinstance(part, str) and len(part) > 3:
                    text = re.sub(rf'(?<=["}}]){re.escape(part)}(?=["$])', self._filled, text)
            text = masked_text(text, self._masks)
        elif (stand_in := self._masks.stand_in(value.literal)) == value.literal:
            return
        elif node.text == value.literal:  # a number, or text in a template
            text = stand_in
        else:
            text = json.dumps(stand_in)
            if node.text.startswith('"'):  # an error quotes its line, escapes and all
                self._masks.given.setdefault(node.text[1:-1], text[1:-1])
        if text != node.text:
            self._result.spellings[path].setdefault(text, node.text)
            self._note(value.name, node.place)
            lost_lines = node.text.count("\n") - text.count("\n")
            yield Edit(node.start, node.end, text.encode() + b"\n" * lost_lines)

    def _filled(self, found: re.Match[str]) -> str:
        return self._masks.filled(found[0])

    def _emptied_backends(self, root: Node) -> Iterator[Edit]:
        for settings in root.blocks("terraform"):
            backends = [("backend", backend.value) for backend in settings.labelled("backend")]
            for kind, body in backends + [("cloud", body) for body in settings.blocks("cloud")]:
                if body.text.startswith("{") and body.text[1:-1].strip():
                    note = f"The {kind} block at {body.place} was emptied: it can hold credentials."
                    self._notes.append((body.place.file, note))
                    yield body.emptied()

    def _replace_by_name(self, path: str, before_name: str) -> None:
        """Where a variables file has no reliable tree. Its quotes stay, and so does a syntax error."""

        def masked(found: re.Match[str]) -> str:
            value = re.sub(r"""[^"'\u201c\u201d{}\[\],]+""", self._filled, found[2])
            return found[1] + value

        if self._found.inputs and path in self._found.variable_files:
            names = "|".join(map(re.escape, self._found.inputs))
            line = rf'({before_name}(?<![\w-])(?:{names})"?[ \t]*+[=:][ \t]*+)(.*)'
            self._rewrite(path, re.sub(line, masked, readable(self._result.files[path])))

    def _replace_in_spec(self) -> None:
        if self._spec.steps == Spec.steps:
            return
        name = next(name for name in SPEC_NAMES if name in self._files)
        text = decode(name, self._files[name])
        if self._found.inputs or re.search(r"\b(env|command)\b", text):
            self._apply(name, text, spec_edits(text, self._found.inputs, self._masks))

    def _apply(self, name: str, text: str, edits: list[ValueEdit]) -> None:
        path = self._real_paths[name]
        for variable, start, end, masked, real in reversed(edits):
            self._note(variable, Place(name, text.count("\n", 0, start) + 1))
            self._result.spellings[path][masked] = real
            text = text[:start] + masked + "\n" * text.count("\n", start, end) + text[end:]
            self._result.files[path] = saved_like(self._files[name], text)

    def _is_unmistakable(self, value: str) -> bool:
        return is_distinctive(value) and "\n" not in value and not any(value in path for path in self._files)

    def _replace_copies(self, known: dict[str, str]) -> None:
        """A secret may stand again in a comment, a symptom, a script or an object."""
        known = {real: mask for real, mask in known.items() if '"' not in mask}
        if not known:
            return
        pattern = whole_words(known)
        for path, data in self._result.files.items():
            if not isinstance(data, Link):
                self._rewrite(path, pattern.sub(lambda found: known[found[0]], readable(data)))

    def _rewrite(self, seen_as: str, text: str, name: str = "") -> None:
        path = self._real_paths[seen_as]
        data = self._result.files[path]
        if text == readable(data):
            return
        self._result.files[path] = saved_like(data, text)
        for real, stand_in in self._masks.given.items():
            if stand_in in text:
                self._result.spellings[path].setdefault(stand_in, real)
        what = f"The value of {name} in {path}" if name else f"What was recognised as a secret in {path}"
        self._notes.append((path, f"{what} was stored only as a stand-in."))

    def _note(self, name: str, place: Place) -> None:
        self._notes.append((place.file, f"The value of {name} at {place} was stored only as a stand-in."))
