"""The machine images that configurations expect AWS to have. moto knows few but Amazon's own."""

from typing import Any

from workers.agent.aws.requests import Answer, AskMoto, Request, Unserved

_CANONICAL = "099720109477"
_AMAZON = "137112412989"
_UBUNTU = (
    "hvm-ssd/ubuntu-bionic-18.04",
    "hvm-ssd/ubuntu-focal-20.04",
    "hvm-ssd/ubuntu-jammy-22.04",
    "hvm-ssd-gp3/ubuntu-noble-24.04",
)
_ARCHITECTURES = {"amd64": "x86_64", "arm64": "arm64"}  # Ubuntu's names, and EC2's


def describe_images(request: Request, ask_moto: AskMoto) -> Answer:
    """Any id names an image. A search of others' images that finds none is unserved, as AWS has many more."""
    from moto.ec2.models import ec2_backends

    ec2 = ec2_backends[request.account][request.signature.region]
    ids = request.values_of("ImageId")
    for image_id in ids:
        if image_id.startswith("ami-"):
            _add(ec2, image_id, name=image_id, owner_id=_AMAZON, architecture="x86_64")
    _add_ubuntu(ec2)
    answer = ask_moto(request)
    owners = request.values_of("Owner")
    is_of_own = bool(owners) and set(owners) <= {"self", request.account}
    if answer.status == 200 and b"<imageId>" not in answer.body and not ids and not is_of_own:
        raise Unserved("moto has no such public image")
    return answer


def _add_ubuntu(ec2: Any) -> None:
    for number, release in enumerate(_UBUNTU):
        for kind, (architecture, in_ec2) in enumerate(_ARCHITECTURES.items()):
            _add(
                ec2,
                f"ami-0{_CANONICAL}{number:02}{kind:02}",
                name=f"ubuntu/images/{release}-{architecture}-server-20240501",
                owner_id=_CANONICAL,
                architecture=in_ec2,
                creation_date=f"2024-05-01T00:{number:02}:{kind:02}.000Z",  # so that one is the most recent
            )


def _add(ec2: Any, image_id: str, **details: str) -> None:
    """Adds a public Linux image, unless it is there or was deregistered."""
    from moto.ec2.models.amis import Ami

    if image_id not in ec2.amis and image_id not in ec2.deleted_amis:
        usual = {"virtualization_type": "hvm", "root_device_type": "ebs", "hypervisor": "xen"}
        ec2.amis[image_id] = Ami(ec2, image_id, public=True, owner_alias="amazon", **usual, **details)
