"""The default source: the channel, and a provider's registry where the channel lacks that provider."""

import dataclasses

import pytest

from bisect_service.domain.components import OPENTOFU, TERRAFORM
from bisect_service.domain.errors import Fault, InputError
from bisect_service.domain.experiment import Toolset
from bisect_service.domain.options import JobOptions
from bisect_service.jobs.start import check_selection
from bisect_service.repro.load import load_repro
from bisect_service.settings import Settings
from tests.sources.stand_in import REGISTRY, TOFU_REGISTRY, answering, conda_package, sha256
from workers.toolchains.cache import Toolchains
from workers.toolchains.fetching import Fetcher

INDEX = "forge/linux-64/repodata.json"
PACKAGED, WIDGET, NAMESAKE = "acme/gadget", "acme/widget", "rival/gadget"
GADGET_FILE = "forge/linux-64/terraform-provider-gadget-1.0.0-0.tar.bz2"


@pytest.fixture
def both(official, hosts):
    """The channel has OpenTofu and acme/gadget. The registry has all three providers."""
    index = {}
    for name in ("opentofu", "terraform-provider-gadget"):
        about = {"dev_url": f"https://github.com/acme/{name}"}
        file, data = f"{name}-1.0.0-0.tar.bz2", conda_package(name, "1.0.0", f"bin/{name}", about)
        hosts.files[f"forge/linux-64/{file}"] = data
        record = {"name": name, "version": "1.0.0", "build": "0", "build_number": 0, "depends": []}
        index[file] = record | {"sha256": sha256(data), "subdir": "linux-64"}
    hosts.files |= {INDEX: {"packages": index}, "forge/noarch/repodata.json": {"packages": {}}}
    hosts.terraform("1.12.1")
    hosts.provider(PACKAGED, "3.0.0", b"acme's gadget")
    hosts.provider(NAMESAKE, "2.0.0", b"rival's gadget")
    hosts.provider(WIDGET, "1.0.0", b"widget")
    return dataclasses.replace(official, source="both", channel=str(hosts.server.make_url("/forge")))


async def program_of(settings, product):
    """Another process fetches what was listed, as a worker does."""
    [release] = await Toolchains(settings).releases(product)
    [program] = (await Toolchains(settings).ensure(release)).glob("[!.]*")
    return program.read_bytes()


def official_requests(hosts):
    return [address for address in hosts.requests if not address.startswith("forge/")]


async def test_only_a_provider_that_the_channel_lacks_comes_from_its_registry(hosts, both):
    assert await program_of(both, PACKAGED) == b"program"
    assert await Toolchains(both).releases(TERRAFORM) == []
    frozen = dataclasses.replace(both, releases={PACKAGED: frozenset({"3.0.0"})})
    assert await Toolchains(frozen).releases(PACKAGED) == []
    assert official_requests(hosts) == []
    assert await program_of(both, WIDGET) == b"widget"


@pytest.mark.parametrize("needed", ["3.0.0", "v3", "~> 3.0"])
async def test_a_needed_release_that_the_channel_lacks_comes_from_the_registry(hosts, both, needed):
    toolchains = Toolchains(both)
    [packaged] = await toolchains.releases(PACKAGED, needed=["1.0.0", "< 2", "latest", "no version"])
    assert (packaged.version, official_requests(hosts)) == ("1.0.0", [])
    [release] = await toolchains.releases(PACKAGED, needed=["latest", needed])
    assert next((await Toolchains(both).ensure(release)).glob("[!.]*")).read_bytes() == b"acme's gadget"
    assert await toolchains.releases(PACKAGED) == [packaged]


@pytest.mark.parametrize(("locked", "options"), [("1.0.0", {"to_versions": "gadget=3.0.0"}), ("3.0.0", {})])
async def test_an_upgrade_gets_such_a_release_or_is_told_how_to(hosts, both, locked, options):
    files = {
        "main.tofu": f'terraform {{\n required_providers {{\n gadget = {{ source = "{PACKAGED}" }}\n}}\n}}\n',
        ".terraform.lock.hcl": f'provider "{TOFU_REGISTRY}/{PACKAGED}" {{ version = "{locked}" }}\n',
    }
    for version in ("1.0.0", "3.0.0"):
        hosts.provider(PACKAGED, version, b"for OpenTofu", registry=TOFU_REGISTRY)
    job = load_repro({path: text.encode() for path, text in files.items()}), JobOptions("upgrade", **options)
    strict = Toolchains(dataclasses.replace(both, source="conda-forge"))
    with pytest.raises(InputError, match=r"matches '3.0.0'.*TFBISECT_SOURCE=both"):
        await check_selection(*job, strict.releases)
    assert official_requests(hosts) == []
    await check_selection(*job, Toolchains(both).releases)
    assert any(address.endswith(f"{PACKAGED}/versions") for address in official_requests(hosts))


async def test_a_package_of_the_same_name_by_another_author_does_not_count(hosts, both):
    for _ in range(2):
        assert await program_of(both, NAMESAKE) == b"rival's gadget"
    assert hosts.requests.count(GADGET_FILE) == 1


async def test_what_the_registry_gives_is_verified(hosts, both):
    hosts.files[f"{REGISTRY}/files/terraform-provider-widget_1.0.0_SHA256SUMS"] += b"\n"
    with pytest.raises(Fault, match="sign"):
        await program_of(both, WIDGET)


async def test_the_source_conda_forge_keeps_to_the_channel_in_a_shared_cache(hosts, both):
    [release] = await Toolchains(both).releases(WIDGET)
    hosts.requests.clear()
    strict = Toolchains(dataclasses.replace(both, source="conda-forge"))
    assert await strict.releases(WIDGET) == await strict.list_afresh(WIDGET) == []
    with pytest.raises(Fault, match="the same TFBISECT_SOURCE"):
        await strict.ensure(release)
    assert official_requests(hosts) == []


@pytest.mark.parametrize("status", [401, 404, 500])
async def test_a_channel_that_fails_is_no_reason_to_ask_the_registry(hosts, both, pauses, status):
    hosts.mishaps = {INDEX: [answering(status)] * 9}
    with pytest.raises(Fault, match="could not list acme/widget"):
        await Toolchains(both).releases(WIDGET)
    hosts.mishaps = {GADGET_FILE: [answering(status)] * 9}
    with pytest.raises(Fault, match="could not download rival/gadget"):
        await program_of(both, NAMESAKE)
    assert official_requests(hosts) == []


async def test_a_filled_cache_serves_offline(hosts, both):
    products = (PACKAGED, WIDGET, NAMESAKE)
    online = [await program_of(both, product) for product in products]
    await hosts.server.close()
    assert [await program_of(both, product) for product in products] == online


async def test_only_a_list_from_the_registry_is_complete(both, monkeypatch):
    monkeypatch.setattr(Fetcher, "is_mirrored", lambda self, url: False)  # a mirror's list never is
    toolchains = Toolchains(both)
    for product, is_complete in ((PACKAGED, False), (WIDGET, True)):
        await toolchains.releases(product)
        assert toolchains.is_complete(product) is is_complete


async def test_opentofu_takes_such_a_provider_from_its_own_registry(hosts, both):
    hosts.provider(WIDGET, "1.0.0", b"for OpenTofu", registry=TOFU_REGISTRY)
    toolchains = Toolchains(both)
    [tofu], [gadget], [widget] = [await toolchains.releases(each) for each in (OPENTOFU, PACKAGED, WIDGET)]
    same, swapped = toolchains.for_cell(Toolset(tofu, (gadget, widget))).providers
    assert same == gadget
    assert next((await toolchains.ensure(swapped)).glob("[!.]*")).read_bytes() == b"for OpenTofu"


@pytest.mark.parametrize(
    ("variables", "source"),
    [
        ({}, "both"),
        ({"CHANNEL": "conda-forge"}, "both"),
        ({"SOURCE": "conda-forge"}, "conda-forge"),
        ({"CHANNEL": "/mirror"}, "conda-forge"),
        ({"CHANNEL": "/mirror", "MIRRORS": "dl.k8s.io=http://127.0.0.1"}, "conda-forge"),
        ({"CHANNEL": "/mirror", "MIRRORS": f"{REGISTRY}=http://127.0.0.1"}, "both"),
        ({"CHANNEL": "/mirror", "SOURCE": "both"}, "both"),
    ],
)
def test_a_mirror_of_the_channel_alone_keeps_to_it(monkeypatch, variables, source):
    for name, value in ({"SOURCE": ""} | variables).items():
        monkeypatch.setenv(f"TFBISECT_{name}", value)
    assert Settings.from_environment().source == source
