"""Replaces the credentials in a repro with stand-ins of the same form, on the same lines."""

import base64
import json
import re
from collections.abc import Container, Iterator, Mapping

from bisect_service.errors import InputError
from bisect_service.experiment import KUBECONFIG
from bisect_service.repro.paths import CONFIG_SUFFIXES, SOURCE_SUFFIXES, TEST_SUFFIXES
from bisect_service.repro.syntax import Edit, Entry, Node, Source
from bisect_service.repro.text import decode

_SECRET_WORDS = (
    "token|password|passphrase|secret|credentials|pem_file|conn_str|connection_string"
    "|(?:secret|access|client|private|api|app|encryption)[_-]?key(?:_id)?"
)
_SECRET_NAME = re.compile(rf"(?:^|[_-])(?:{_SECRET_WORDS})$", re.IGNORECASE)
_PEM = re.compile(r"^-----BEGIN [A-Z ]+-----[ \r]*\n([^-]*)^-----END [A-Z ]+-----[ \r]*$", re.MULTILINE)
_SECRET_CHARACTER = re.compile(r"(-----[A-Z ]+-----|\\[nr])|[^\s._=-]")

# For text that has no reliable tree.
_SECRET_ASSIGNMENT = re.compile(
    rf"""((?:{_SECRET_WORDS})"?[ \t=:]*+["\u201c'])((?:\\.|[^"\u201c\u201d\\\n])*)""", re.IGNORECASE
)
_ASSIGNED_SECRET = re.compile(
    rf'((?:{_SECRET_WORDS})"?[ \t]*+(?:[=:]'
    rf'|\{{[^{{}}]{{0,300}}?default[ \t]*+=)[ \t]*+")((?:\\.|[^"\\\n])*+)',
    re.IGNORECASE,
)
_PRIVATE_KEY = re.compile(r"()(-----BEGIN [A-Z ]*PRIVATE KEY-----[^-]*)")
_SETTINGS_BLOCK = re.compile(
    r'\b(?:provider|backend|cloud)(?=[\s"{])(?!\s*=).*?(?=^(?:resource|data|variable|locals|output|module)\b|\Z)',
    re.MULTILINE | re.DOTALL,
)
_FED = re.compile(
    rf'(?:{_SECRET_WORDS})"?[ \t]*+[=:][ \t"${{]*+(?:\w++\()*+(?:var|local)\.([\w-]++)', re.IGNORECASE
)
_KUBECONFIG_KEYS = [re.compile(rb'(?:\A\W{0,3}|\n|")%s"?:' % key) for key in (b"users", b"contexts")]
_KUBECONFIG_PEM = re.compile(r"""(client-(key|certificate)-data["']?:\s*["']?)([\w+/=]+)""")
_KUBECONFIG_SECRET = re.compile(
    rf"""((?:{_SECRET_WORDS})["']?(?:,?\s+"?value"?)?:[ \t]+(?:[|>]-?\s+)?["']?)([^\s"',}}]+)""",
    re.IGNORECASE,
)

# The Ed25519 key whose seed is all zeros, and an unsigned certificate for it. Clients parse both
# and check that they belong together, but only a server would check the signature.
_STAND_IN_KEY = bytes.fromhex("302e020100300506032b657004220420") + bytes(32)
_STAND_IN_CERTIFICATE = bytes.fromhex(
    "3081ab305fa003020102020101300506032b65703000"
    "301e170d3030303130313030303030305a170d3439313233313030303030305a3000"
    "302a300506032b65700321003b6a27bcceb6a42d62a3a8d02a6f0d73653215771de243a63ac048a18b59da29"
    "300506032b6570034100"
) + bytes(64)


def _pem(label: str, der: bytes) -> str:
    return f"-----BEGIN {label}-----\n{base64.b64encode(der).decode()}\n-----END {label}-----\n"


_STAND_INS = {
    "key": _pem("PRIVATE KEY", _STAND_IN_KEY),
    "certificate": _pem("CERTIFICATE", _STAND_IN_CERTIFICATE),
}


def without_secrets(path: str, data: bytes, paths: Container[str]) -> tuple[bytes, list[str]]:
    """The file as it may be stored, and a note for each change. `paths` are the repro's files."""
    if path.endswith(CONFIG_SUFFIXES + TEST_SUFFIXES):
        return _configuration_without_secrets(path, data, paths)
    if path == KUBECONFIG or (
        b"current-context" in data and all(key.search(data) for key in _KUBECONFIG_KEYS)
    ):
        masked = _KUBECONFIG_SECRET.sub(_mask_value, decode(path, data))
        return _noting(path, data, _KUBECONFIG_PEM.sub(_encoded_stand_in, masked))
    return data, []


def without_fed_secrets(files: Mapping[str, bytes]) -> tuple[dict[str, bytes], list[str]]:
    """Also replaces the values of variables and locals that provider blocks take their credentials from."""
    names = {
        name
        for path, data in files.items()
        if path.endswith(CONFIG_SUFFIXES)
        for block in _SETTINGS_BLOCK.finditer(data.decode(errors="replace"))
        for name in _FED.findall(block[0])
    }
    result, notes = dict(files), []
    for path in (path for path in files if names and path.endswith(SOURCE_SUFFIXES)):
        try:
            root = Source(path, files[path]).root
        except InputError:
            continue
        bodies = (
            [root]
            if ".tfvars" in path
            else [*root.blocks("locals"), *(call.value for call in root.labelled("module"))]
        )
        entries = [entry for body in bodies for entry in body.named(*names)]
        entries += [
            entry
            for each in root.labelled("variable")
            if each.name in names
            for entry in each.value.named("default")
        ]
        secret = (
            (entry, value)
            for entry in entries
            if (value := entry.value.literal) and not _is_harmless(value, files)
        )
        if changes := [change for entry, value in secret for change in _replacement(entry, _stand_in(value))]:
            result[path] = root.source.edited(edit for edit, _ in changes)
            notes += [note for _, note in changes]
    return result, notes


def _noting(path: str, data: bytes, masked: str) -> tuple[bytes, list[str]]:
    if masked == decode(path, data):
        return data, []
    return masked.encode(), [f"The credentials in {path} were replaced with stand-ins."]


def _configuration_without_secrets(path: str, data: bytes, paths: Container[str]) -> tuple[bytes, list[str]]:
    text = decode(path, data)
    if not re.search("provider|backend|cloud", text):
        return data, []
    try:
        source: Source | None = Source(path, data)
    except InputError:
        source = None  # invalid JSON is reported only if some step loads it
    if source is None or source.doubtful:
        return _noting(path, data, _SETTINGS_BLOCK.sub(_mask_unparsed, text))
    changes = [*_emptied_backends(source.root), *_replaced_provider_secrets(source.root, paths)]
    if not changes:
        return data, []
    return source.edited(edit for edit, _ in changes), [note for _, note in changes]


def _emptied_backends(root: Node) -> Iterator[tuple[Edit, str]]:
    for settings in root.blocks("terraform"):
        backends = [("backend", backend.value) for backend in settings.labelled("backend")]
        for kind, body in backends + [("cloud", body) for body in settings.blocks("cloud")]:
            if body.text.startswith("{") and body.text[1:-1].strip():
                yield (
                    body.emptied(),
                    f"The {kind} block at {body.place} was emptied: it can hold credentials.",
                )


def _replaced_provider_secrets(root: Node, paths: Container[str]) -> Iterator[tuple[Edit, str]]:
    pending = [provider.value for provider in root.labelled("provider")][::-1]
    while pending:
        body = pending.pop()
        pending += body.items or [entry.value for entry in body.entries]
        for entry in body.entries:
            value = entry.value.literal
            if not value or not _SECRET_NAME.search(entry.name) or _is_harmless(value, paths):
                continue
            stand_in = _stand_in(value)
            yield from _replacement(entry, stand_in)
            if stand_in == _STAND_INS["key"]:
                for certificate in body.named("client_certificate"):
                    if _is_well_formed_pem(certificate.value.string or ""):
                        yield from _replacement(certificate, _STAND_INS["certificate"])


def _replacement(entry: Entry, stand_in: str) -> Iterator[tuple[Edit, str]]:
    if stand_in != entry.value.literal:
        yield (
            entry.value.replaced(stand_in),
            f"The {entry.name} at {entry.place} was replaced with a stand-in.",
        )


def _is_harmless(value: str, paths: Container[str]) -> bool:
    """A switch, or the name of the file that holds the secret."""
    return value in ("true", "false") or value in paths or value.startswith(("./", "../", "~/"))


def _stand_in(value: str) -> str:
    if _is_well_formed_pem(value):
        return _STAND_INS["key"]
    try:
        document = json.loads(value)
    except (ValueError, RecursionError):
        document = None
    if isinstance(document, dict):  # such as a service account's key file
        return json.dumps(
            {name: _stand_in(str(part)) if name != "type" else part for name, part in document.items()}
        )
    return _mask(value)


def _mask(value: str) -> str:
    """Keeps the length and the separators, so hex, base64, UUIDs and JWTs keep their form."""
    return _SECRET_CHARACTER.sub(lambda found: found[1] or "A", value)


def _mask_value(found: re.Match[str]) -> str:
    return found[0] if "${" in found[2] else found[1] + _mask(found[2])


def _encoded_stand_in(found: re.Match[str]) -> str:
    """For a kubeconfig, which holds its PEM values in base64."""
    try:
        is_valid = _is_well_formed_pem(base64.b64decode(found[3]).decode())
    except ValueError:
        is_valid = False
    return found[1] + (
        base64.b64encode(_STAND_INS[found[2]].encode()).decode() if is_valid else _mask(found[3])
    )


def masked_assignments(text: str) -> str:
    """Anywhere in a file, by their names. In lower case, since such a value may name an object."""
    masked = _ASSIGNED_SECRET.sub(
        lambda found: found[0] if "${" in found[2] else found[1] + _mask(found[2]).lower(), text
    )
    return _PRIVATE_KEY.sub(_mask_value, masked)


def _mask_unparsed(block: re.Match[str]) -> str:
    return _SECRET_ASSIGNMENT.sub(_mask_value, _PRIVATE_KEY.sub(_mask_value, block[0]))


def _is_well_formed_pem(value: str) -> bool:
    """Whether it holds one whole DER sequence: a key that was cut short or redacted does not."""
    found = _PEM.search(value)
    try:
        der = base64.b64decode("".join(found[1].split()), validate=True) if found else b""
    except ValueError:
        return False
    if len(der) < 4 or der[0] != 0x30:
        return False
    width = der[1] - 0x80 if der[1] > 0x80 else 0
    return len(der) == 2 + width + (int.from_bytes(der[2 : 2 + width]) if width else der[1])
