"""Finds the resources that can be planned without what fails in a sandbox."""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence

from bisect_service.upgrade.differences import without_indexes

_EDGE = re.compile(r'^\s*"\[root\] (.+?)" -> "\[root\] (.+)"$', re.MULTILINE)
_MODULES = r"(?:module\.[\w-]+\.)*"
_RESOURCE = re.compile(
    rf"{_MODULES}(?!(?:var|local|output|provider|module|meta|check)\.)(?:data\.)?[\w-]+\.[\w-]+"
)
_DATA_SOURCE = re.compile(rf"(?<![\w.-]){_MODULES}data\.[\w-]+\.[\w-]+")
# A request that the emulator cannot serve fails one of these, so what depends on each must be known.
_EMULATED = re.compile(rf"{_MODULES}aws_[\w-]+\.[\w-]+")
_FAILED_BLOCK = re.compile(rf"\bwith ({_RESOURCE.pattern}),")
# As `provider["registry.terraform.io/hashicorp/aws"].west`, or before 0.13 `provider.aws`.
_PROVIDER = re.compile(rf'{_MODULES}provider(?:\[\\"[^"]*/([\w-]+)\\"\]|\.([\w-]+))')


def needs_in(graph: str) -> dict[str, list[str]]:
    """Each resource in the output of `terraform graph -type=plan`, with what it depends on.

    That is the type of each provider, and the address of each data source and each resource of AWS. Those
    two need themselves.
    """
    needed_by: dict[str, list[str]] = defaultdict(list)
    nodes: set[str] = set()
    for node, needed in _EDGE.findall(graph):
        needed_by[needed].append(node)
        nodes.update((node, needed))
    needs: dict[str, set[str]] = {address: set() for node in nodes if (address := _resource_at(node))}
    for start in nodes:
        if need := _need_at(start):
            for node in _reached_from(start, needed_by):
                if address := _resource_at(node):
                    needs[address].add(need)
    return {address: sorted(needs[address]) for address in sorted(needs)}


def data_sources_in(text: str) -> set[str]:
    """The data sources that a failure's text names, each by the address of its block."""
    return set(_DATA_SOURCE.findall(without_indexes(text)))


def failed_blocks_in(text: str) -> set[str]:
    """The resources and data sources that a command's messages are about, by their blocks' addresses."""
    return set(_FAILED_BLOCK.findall(without_indexes(text)))


def without(
    left_out: Collection[str], chosen: tuple[str, ...], needs: Mapping[str, Sequence[str]]
) -> tuple[str, ...]:
    """Fewer of the chosen resources: those that need nothing left out. Empty if there cannot be fewer."""
    fewer = independent_of({address: needs[address] for address in chosen}, left_out)
    if fewer == chosen:  # a module's outputs can fail for want of the resources that were left out
        fewer = in_whole_modules(chosen, needs)
    return () if fewer == chosen else fewer


def independent_of(needs: Mapping[str, Sequence[str]], left_out: Collection[str]) -> tuple[str, ...]:
    """The resources that depend on none of these types of provider and data sources."""
    return tuple(address for address, needed in needs.items() if not set(needed).intersection(left_out))


def in_whole_modules(chosen: Sequence[str], every: Collection[str]) -> tuple[str, ...]:
    """The chosen resources, less those in a module that is only partly chosen."""
    partial = _partial_modules(chosen, every)
    return tuple(address for address in chosen if partial.isdisjoint(_modules_of(address)))


def as_targets(chosen: Sequence[str], every: Collection[str]) -> tuple[str, ...]:
    """What to give `-target` for these resources: a module's own address, where all of it is chosen.

    A resource's address without indexes matches nothing in a module that has `count` or `for_each`.
    """
    partial = _partial_modules(chosen, every)
    targets = (
        next((module for module in _modules_of(address) if module not in partial), address)
        for address in chosen
    )
    return tuple(dict.fromkeys(targets))


def missed_targets(targets: Sequence[str], planned: Collection[str]) -> list[str]:
    """The resources in modules that were targeted one by one, and that the plan does not have."""
    blocks = {without_indexes(address) for address in planned}
    in_modules = (each for each in targets if each.startswith("module.") and _RESOURCE.fullmatch(each))
    return [each for each in in_modules if each not in blocks and not _DATA_SOURCE.fullmatch(each)]


def _partial_modules(chosen: Sequence[str], every: Collection[str]) -> set[str]:
    return {module for address in set(every) - set(chosen) for module in _modules_of(address)}


def _modules_of(address: str) -> list[str]:
    """The modules that hold a resource, outermost first."""
    return [address[: match.end() - 1] for match in re.finditer(r"(?<![\w-])module\.[\w-]+\.", address)]


def _need_at(node: str) -> str | None:
    if (provider := _PROVIDER.match(node)) and not node.endswith("(close)"):
        return provider[1] or provider[2]
    address = node.removesuffix(" (expand)")
    return address if _DATA_SOURCE.fullmatch(address) or _EMULATED.fullmatch(address) else None


def _resource_at(node: str) -> str | None:
    address = node.removesuffix(" (expand)")
    return address if _RESOURCE.fullmatch(address) else None


def _reached_from(start: str, needed_by: Mapping[str, Sequence[str]]) -> set[str]:
    reached, waiting = {start}, [start]
    while waiting:
        new = set(needed_by.get(waiting.pop(), ())) - reached
        reached |= new
        waiting += new
    return reached
