"""Finds what the emulated AWS must offer for a configuration's provider blocks to work as they are written.

An argument is edited only where that is impossible: it names a file or a proxy of the user's own machine, or
only a run could tell its value.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from urllib.parse import urlsplit

from bisect_service.domain.components import AWS_PROVIDER
from bisect_service.domain.experiment import AWS_EMULATOR, Experiment
from bisect_service.repro.files.paths import resolve
from bisect_service.repro.hcl.module import Inputs, Module
from bisect_service.repro.hcl.syntax import Edit, Entry, Node
from bisect_service.repro.hcl.working_folder import WorkingFolder

# The provider waits minutes for some resources to settle, whatever the emulator answers, and releases
# differ in how long. The usual limit would draw an edge between them.
AWS_TIMEOUT = 600
LOOPBACK_HOSTS = ("localhost", "127.0.0.1")
_FIRST_FREE_PORT = 1024  # a sandbox cannot listen below it
_PROFILE = re.compile(r"[\w.@+=,:/-]+")
_HOST = re.compile(r"[a-z0-9][a-z0-9.-]*")
_ACCOUNT = re.compile(r"\d{12}")
_OF_THE_USERS_NETWORK = ("http_proxy", "https_proxy", "no_proxy", "custom_ca_bundle")
_FILES = ("shared_credentials_file", "shared_credentials_files", "shared_config_files")
_USUAL_FILES = ("~/.aws/credentials", "~/.aws/config")


@dataclass
class AwsNeeds:
    """What one step's configuration needs of the emulator."""

    is_used: bool = False
    profiles: dict[str, str] = field(default_factory=dict)  # each one's account, or "" for any
    endpoints: set[str] = field(default_factory=set)
    edits: dict[str, list[Edit]] = field(default_factory=lambda: defaultdict(list))  # by working path
    notes: list[str] = field(default_factory=list)


def needs_of_aws(working_folder: WorkingFolder, inputs: Inputs, environment: Mapping[str, str]) -> AwsNeeds:
    """Reads a working folder's provider blocks, and the environment of its step."""
    needs = AwsNeeds(is_used=any(AWS_PROVIDER in view.provider_uses for view in working_folder.views))
    for name, value in environment.items():
        if name in ("AWS_PROFILE", "AWS_DEFAULT_PROFILE") and _PROFILE.fullmatch(value):
            needs.profiles[value] = ""
        elif name.startswith("AWS_ENDPOINT_URL") and (endpoint := _endpoint(value)):
            needs.endpoints.add(endpoint)
    for view in working_folder.views:
        for module, path, block in view.provider_blocks():
            if module.source_of(block.name) == AWS_PROVIDER:
                for entry in _Block(needs, working_folder, module, inputs).unworkable(block.value):
                    needs.edits[path].append(entry.removed())
                    needs.notes.append(
                        f"The {entry.name} at {entry.place} is not used with the emulated AWS."
                    )
    return needs


def with_emulator(experiment: Experiment, needs: Sequence[AwsNeeds]) -> Experiment:
    """The experiment with an emulated AWS that meets the needs of all its steps."""
    profiles: dict[str, str] = {}
    for name, account in (pair for each in needs for pair in each.profiles.items()):
        profiles[name] = profiles.get(name) or account
    endpoints = sorted({endpoint for each in needs for endpoint in each.endpoints})
    return replace(experiment, aws=AWS_EMULATOR, aws_profiles=profiles, aws_endpoints=tuple(endpoints))


def with_aws_of(experiment: Experiment, *others: Experiment) -> Experiment:
    """The experiment with an emulated AWS that serves each of the others, if any of them has one."""
    needs = [AwsNeeds(True, dict(each.aws_profiles), set(each.aws_endpoints)) for each in others if each.aws]
    return with_emulator(experiment, needs) if needs else experiment


@dataclass
class _Block:
    """Reads one provider block into `needs`."""

    needs: AwsNeeds
    working_folder: WorkingFolder
    module: Module
    inputs: Inputs

    def unworkable(self, body: Node) -> Iterator[Entry]:
        """The arguments that must go."""
        yield from body.named(*_OF_THE_USERS_NETWORK)
        yield from (entry for entry in body.named(*_FILES) if not self._are_there(entry.value))
        profile = "default"
        for entry in body.named("profile"):
            name = self.module.evaluate(entry.value, self.inputs)
            if isinstance(name, str) and _PROFILE.fullmatch(name):
                profile = name
                self.needs.profiles.setdefault(name, "")
            elif name != "":
                yield entry
        if not _nested(body, "assume_role"):  # or else the account is the role's
            yield from (
                each for each in body.named("allowed_account_ids") if not self._signs_in(profile, each.value)
            )
        for entry in (entry for endpoints in _nested(body, "endpoints") for entry in endpoints.entries):
            address = self.module.evaluate(entry.value, self.inputs)
            if isinstance(address, str) and (endpoint := _endpoint(address)):
                self.needs.endpoints.add(endpoint)
            elif address != "":
                yield entry

    def _signs_in(self, profile: str, allowed: Node) -> bool:
        """Gives the profile one of the allowed accounts, if it can."""
        accounts = [self._account(each) for each in allowed.items] if allowed.items else self._values(allowed)
        if accounts in ([], [""]):
            return True
        if not accounts or not _ACCOUNT.fullmatch(accounts[0]):
            return False
        self.needs.profiles[profile] = self.needs.profiles.get(profile) or accounts[0]
        return self.needs.profiles[profile] in accounts

    def _account(self, node: Node) -> str:
        """An account's id may be written as a number."""
        return node.literal or "".join(self._values(node) or ["unknown"])

    def _are_there(self, node: Node) -> bool:
        """Whether each of the files is one of the repro's, or one that a run has in its home."""
        folder, paths = self.working_folder, self._values(node)
        return paths is not None and all(
            path in _USUAL_FILES or resolve(folder.root, path) in folder.origins for path in paths
        )

    def _values(self, node: Node) -> list[str] | None:
        value = self.module.evaluate(node, self.inputs)
        return [value] if isinstance(value, str) else value


def _nested(body: Node, name: str) -> list[Node]:
    """The bodies of a block's own blocks of one kind, dynamic ones too."""
    dynamic = (entry.value for entry in body.labelled("dynamic") if entry.name == name)
    return [*body.blocks(name), *(content for each in dynamic for content in each.blocks("content"))]


def _endpoint(address: str) -> str | None:
    """An address as `host:port`, if the emulator can answer there."""
    try:
        parts = urlsplit(address if "://" in address else f"https://{address}")
        host, port = parts.hostname or "", parts.port or (443 if parts.scheme == "https" else 80)
    except ValueError:
        return None
    if host in LOOPBACK_HOSTS:
        return f"{host}:{port}" if port >= _FIRST_FREE_PORT else None
    is_an_ip_address = host.replace(".", "").isdecimal()
    return f"{host}:{port}" if _HOST.fullmatch(host) and not is_an_ip_address else None
