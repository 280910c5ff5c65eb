"""Where moto answers as if all were well and AWS would have done something else.

Each patch either gives AWS's answer or raises `Unserved`. Parts of moto are imported where they are used,
since most cells need few of them.

A change here changes what runs print, so raise the last number of `AWS_EMULATOR` with it.
"""

import json
import re
from collections.abc import Callable
from dataclasses import replace

from workers.agent.aws.images import describe_images
from workers.agent.aws.requests import Answer, AskMoto, Request, Unserved

# moto takes these for other operations on a bucket, or needs a Docker engine to run a function.
_FEIGNED = re.compile(
    r"s3:\w+Bucket(Analytics|IntelligentTiering|Metrics|Metadata\w*)Configurations?"
    r"|s3:\w+BucketAbac|s3:PutBucketRequestPayment|s3:GetBucketPolicyStatus|lambda:Invoke\w*"
)
_POLICY_OF_AWS = re.compile(r"arn:[\w-]+:iam::aws:policy/")
_PAID_BY_OWNER = b"<RequestPaymentConfiguration><Payer>BucketOwner</Payer></RequestPaymentConfiguration>"
# Parts of a CloudFront distribution that moto accepts and forgets.
_FORGOTTEN = re.compile(
    rb"<(CustomErrorResponse|FunctionAssociation|LambdaFunctionAssociation|OriginGroup|OriginAccessControlId)>(?!</)"
)
# Where nothing is set, moto writes None, or an empty element that the provider takes for a certificate.
_UNSET = re.compile(rb"<(\w+PolicyId)>None</\1>|<(IAMCertificateId|ACMCertificateArn)></\2>")
# What moto's CreateService drops and its UpdateService keeps, each with AWS's default.
_SERVICE_SETTINGS: dict[str, object] = {
    "deploymentConfiguration": {"maximumPercent": 200, "minimumHealthyPercent": 100},
    "availabilityZoneRebalancing": None,
    "capacityProviderStrategy": None,
    "enableECSManagedTags": False,
    "enableExecuteCommand": False,
    "healthCheckGracePeriodSeconds": None,
    "placementConstraints": [],
    "placementStrategy": [],
}


def is_feigned(operation: str) -> bool:
    """Whether moto would answer the operation without carrying it out."""
    return bool(_FEIGNED.fullmatch(operation))


def patched(operation: str, request: Request, ask_moto: AskMoto) -> Answer:
    """moto's answer, with whatever else it takes for the request to have AWS's effect."""
    patch = _PATCHES.get(operation)
    return patch(request, ask_moto) if patch else ask_moto(request)


def _create_bucket(request: Request, ask_moto: AskMoto) -> Answer:
    """From release 6.23.0 the provider sends a bucket's tags with its creation, where moto drops them."""
    answer = ask_moto(request)
    if answer.status == 200 and (tags := re.search(rb"<Tags>(.+)</Tags>", request.body, re.DOTALL)):
        ask_moto(replace(request, query="tagging", body=b"<Tagging><TagSet>%s</TagSet></Tagging>" % tags[1]))
    return answer


def _get_bucket_request_payment(request: Request, ask_moto: AskMoto) -> Answer:
    """Every read of a bucket asks this, and moto answers with a list of the bucket's objects."""
    answer = ask_moto(request)
    return answer._replace(body=_PAID_BY_OWNER) if answer.status == 200 else answer


def _create_launch_template(request: Request, ask_moto: AskMoto) -> Answer:
    """moto lists a template's own tags among those that it gives to instances."""
    from moto.ec2.models import ec2_backends

    answer = ask_moto(request)
    if answer.status == 200:
        ec2 = ec2_backends[request.account][request.signature.region]
        data = ec2.get_launch_template_by_name(request.parameters["LaunchTemplateName"]).latest_version().data
        specifications = data.pop("TagSpecifications", [])
        if kept := [each for each in specifications if each["ResourceType"] != "launch-template"]:
            data["TagSpecifications"] = kept
    return answer


def _create_service(request: Request, ask_moto: AskMoto) -> Answer:
    """moto drops settings, and gives a service with no network an empty one, which crashes the provider."""
    from moto.core.utils import camelcase_to_underscores
    from moto.ecs.models import ecs_backends

    answer = ask_moto(request)
    if answer.status != 200:
        return answer
    given, created = json.loads(request.body), json.loads(answer.body)["service"]
    services = ecs_backends[request.account][request.signature.region].services.values()
    service = next(each for each in services if each.arn == created["serviceArn"])
    for name, default in _SERVICE_SETTINGS.items():
        setattr(service, camelcase_to_underscores(name), given.get(name, default))
    if not service.network_configuration:
        service.network_configuration = None
        created.pop("networkConfiguration", None)
    return answer._replace(body=json.dumps({"service": created}).encode())


def _run_instances(request: Request, ask_moto: AskMoto) -> Answer:
    """An instance has the security groups of its first interface, where the provider may name them."""
    from moto.ec2.models import ec2_backends

    answer = ask_moto(request)
    ec2 = ec2_backends[request.account][request.signature.region]
    if answer.status == 200 and request.values_of("NetworkInterface.1.SecurityGroupId"):
        for instance_id in set(re.findall(r"<instanceId>(.+?)<", answer.body.decode())):
            instance = ec2.get_instance(instance_id)
            instance.security_groups = sorted(instance.nics[0].group_set, key=lambda group: group.id)
    return answer


def _use_distribution(request: Request, ask_moto: AskMoto) -> Answer:
    """moto's copy of a CloudFront distribution has more than was set, and may have less."""
    if part := _FORGOTTEN.search(request.body):
        raise Unserved(f"moto forgets a distribution's {part[1].decode()}")
    answer = ask_moto(request)
    return answer._replace(body=_UNSET.sub(b"", answer.body))


def _use_managed_policy(request: Request, ask_moto: AskMoto) -> Answer:
    """AWS may well have a policy of its own that moto's list lacks."""
    answer, arn = ask_moto(request), request.parameters.get("PolicyArn", "")
    if answer.status == 404 and _POLICY_OF_AWS.match(arn) and arn.encode() in answer.body:
        raise Unserved("moto has no such managed policy")
    return answer


def _get_parameter(request: Request, ask_moto: AskMoto) -> Answer:
    """AWS may well publish a parameter that moto's list lacks."""
    answer = ask_moto(request)
    if b"ParameterNotFound" in answer.body and json.loads(request.body)["Name"].startswith("/aws/service/"):
        raise Unserved("moto has no such public parameter")
    return answer


_PATCHES: dict[str, Callable[[Request, AskMoto], Answer]] = {
    "cloudfront:CreateDistribution": _use_distribution,
    "cloudfront:CreateDistributionWithTags": _use_distribution,
    "cloudfront:GetDistribution": _use_distribution,
    "cloudfront:GetDistributionConfig": _use_distribution,
    "cloudfront:UpdateDistribution": _use_distribution,
    "ec2:CreateLaunchTemplate": _create_launch_template,
    "ec2:DescribeImages": describe_images,
    "ec2:RunInstances": _run_instances,
    "ecs:CreateService": _create_service,
    "iam:AttachGroupPolicy": _use_managed_policy,
    "iam:AttachRolePolicy": _use_managed_policy,
    "iam:AttachUserPolicy": _use_managed_policy,
    "iam:GetPolicy": _use_managed_policy,
    "s3:CreateBucket": _create_bucket,
    "s3:GetBucketRequestPayment": _get_bucket_request_payment,
    "ssm:GetParameter": _get_parameter,
}
