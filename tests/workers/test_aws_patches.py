"""Where the emulated AWS must answer otherwise than moto does, or say that it cannot answer."""

import json
import re

import pytest
import pytest_asyncio
from msgspec import UNSET

from bisect_service.domain.components import AWS_PROVIDER
from tests.workers.lab import outline, printed, script_files

pytestmark = pytest.mark.asyncio(loop_scope="module")
OLD = {AWS_PROVIDER: "4.36.0"}

# Requests as the SDK sends them. The emulator reads a signature's scope and checks nothing else.
CLIENT = r"""
import json, re, urllib.error, urllib.parse, urllib.request

def send(service, body=b"", path="/", method="POST", host=None, **headers):
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    headers.setdefault("content-type", "application/xml")
    scope = f"AKIATFBI123456789012/20240101/us-east-1/{service}/aws4_request"
    headers["authorization"] = f"AWS4-HMAC-SHA256 Credential={scope}, SignedHeaders=host, Signature=0"
    address = f"https://{host or service + '.us-east-1'}.amazonaws.com{path}"
    try:
        answer = urllib.request.urlopen(urllib.request.Request(address, body or None, headers, method=method))
    except urllib.error.HTTPError as error:
        answer = error
    return {"status": answer.status, "headers": dict(answer.headers), "body": answer.read().decode("latin-1")}

def ec2(action, parameters={}):
    form = urllib.parse.urlencode({"Action": action, **parameters}).encode()
    return send("ec2", form, content_type="application/x-www-form-urlencoded")

def cloudwatch(operation, body):
    path = f"/service/GraniteServiceVersion20100801/operation/{operation}"
    return send("monitoring", body, path, content_type="application/cbor", smithy_protocol="rpc-v2-cbor")

def found(element, answer):
    return re.search(f"<{element}>(.+?)<", answer["body"])[1]

def keep(name, answer):
    print(json.dumps([name, answer]))
"""

REQUESTS = r'''
TAGS = b"<Tags><Tag><Key>Team</Key><Value>web</Value></Tag></Tags>"
send("s3", b"<CreateBucketConfiguration>%s</CreateBucketConfiguration>" % TAGS, method="PUT", host="files.s3")
keep("bucket tags", send("s3", path="/?tagging", method="GET", host="files.s3"))
keep("payer", send("s3", path="/?requestPayment", method="GET", host="files.s3"))
keep("payer of no bucket", send("s3", path="/?requestPayment", method="GET", host="absent.s3"))

keep("own images", ec2("DescribeImages", {"Owner.1": "self"}))
keep("any image", ec2("DescribeImages", {"ImageId.1": "ami-0abc"}))
ec2("DeregisterImage", {"ImageId": "ami-0abc"})
keep("deregistered image", ec2("DescribeImages", {"ImageId.1": "ami-0abc"}))
keep("default VPC", ec2("DescribeVpcs"))
group = found("groupId", ec2("CreateSecurityGroup", {"GroupName": "web", "GroupDescription": "web"}))
subnet = found("subnetId", ec2("DescribeSubnets"))
interface = {"DeviceIndex": 0, "SubnetId": subnet, "SecurityGroupId.1": group}
launch = {"ImageId": "ami-0abd", **{f"NetworkInterface.1.{name}": value for name, value in interface.items()}}
instance = found("instanceId", ec2("RunInstances", launch))
keep("instance's groups", ec2("DescribeInstanceAttribute", {"InstanceId": instance, "Attribute": "groupSet"}))
keep("group", group)

# In CBOR: a map of texts, but for a threshold of 80.0 and one period.
cloudwatch("PutMetricAlarm", b"\xa4iAlarmNamedbusyiThreshold\xfb@T\0\0\0\0\0\0qEvaluationPeriods\x01"
           b"rComparisonOperatortGreaterThanThreshold")
keep("alarms", cloudwatch("DescribeAlarms", b"\xa0"))
keep("absent dashboard", cloudwatch("GetDashboard", b"\xa1mDashboardNameax"))
keep("metric stream", cloudwatch("GetMetricStream", b"\xa1dNameax"))

def distribution(more):
    config = f"""<DistributionConfig><CallerReference>{len(more)}</CallerReference><Enabled>true</Enabled>
      <Origins><Items><Origin><Id>a</Id><DomainName>a.example</DomainName></Origin></Items></Origins>
      <DefaultCacheBehavior><TargetOriginId>a</TargetOriginId>
        <ViewerProtocolPolicy>allow-all</ViewerProtocolPolicy>
      </DefaultCacheBehavior>{more}</DistributionConfig>"""
    return send("cloudfront", config.encode(), "/2020-05-31/distribution", host="cloudfront")

keep("distribution", distribution("<CustomErrorResponses><Quantity>0</Quantity></CustomErrorResponses>"))
page = "<CustomErrorResponse><ErrorCode>404</ErrorCode></CustomErrorResponse>"
keep("error pages", distribution(f"<CustomErrorResponses><Items>{page}</Items></CustomErrorResponses>"))
'''

CONVERGING = """
data "aws_ami" "ubuntu" {
  most_recent = true
  owners      = ["099720109477"]
  filter {
    name   = "name"
    values = ["ubuntu/images/*/ubuntu-*-2?.04-amd64-server-*"]
  }
}
resource "aws_launch_template" "a" {
  image_id = data.aws_ami.ubuntu.id
  tags     = { Team = "web" }
  tag_specifications {
    resource_type = "instance"
    tags          = { Role = "server" }
  }
}
resource "aws_ecs_task_definition" "a" {
  family                = "a"
  container_definitions = jsonencode([{ name = "a", image = "a", memory = 128, essential = true }])
}
resource "aws_ecs_service" "a" {
  name                    = "a"
  cluster                 = "default"
  depends_on              = [terraform_data.script]
  task_definition         = aws_ecs_task_definition.a.arn
  enable_ecs_managed_tags = true
}
output "image" { value = data.aws_ami.ubuntu.name }
"""
# The provider would wait ten seconds for a cluster of its own.
MAKE_CLUSTER = """
send("ecs", b'{"clusterName": "default"}', content_type="application/x-amz-json-1.1",
     x_amz_target="AmazonEC2ContainerServiceV20141113.CreateCluster")
"""

# One for each protocol that this release speaks.
REFUSED = {
    "s3:PutBucketMetricsConfiguration": 'resource "aws_s3_bucket_metric" "a" {\nbucket = "a"\nname = "a"',
    "ec2:DescribeImages": 'data "aws_ami" "a" {\nowners = ["111122223333"]',
    "iam:GetPolicy": 'data "aws_iam_policy" "a" {\narn = "arn:aws:iam::aws:policy/NewerThanMoto"',
    "ssm:GetParameter": 'data "aws_ssm_parameter" "a" {\nname = "/aws/service/newer/than/moto"',
    "lambda:Invoke": 'data "aws_lambda_invocation" "a" {\nfunction_name = "a"\ninput = "{}"',
    "cloudfront:ListCachePolicies": 'data "aws_cloudfront_cache_policy" "a" {\nname = "a"',
}


async def answers_to_requests(lab):
    """The answers by name, and under "unserved" the operations that the run lists as such."""
    transcript = await lab.run(script_files(CLIENT + REQUESTS, "python3"), steps=["apply"], aws=True)
    assert transcript[-1].exit_code == 0, transcript[-1].output
    return dict(map(json.loads, printed(transcript))) | {"unserved": transcript[-1].unserved}


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def answers(default_lab):
    return await answers_to_requests(default_lab)


async def test_a_bucket_keeps_the_tags_of_its_creation(answers):
    assert re.search(r"<Key>Team</Key>\s*<Value>web</Value>", answers["bucket tags"]["body"])


async def test_a_bucket_is_paid_for_by_its_owner(answers):
    assert "<Payer>BucketOwner</Payer>" in answers["payer"]["body"]
    assert "NoSuchBucket" in answers["payer of no bucket"]["body"]


async def test_any_id_names_an_image_until_it_is_deregistered(answers):
    assert "<imageId>ami-0abc</imageId>" in answers["any image"]["body"]
    for name in ("deregistered image", "own images"):
        assert (answers[name]["status"], "<imageId>" in answers[name]["body"]) == (200, False)


async def test_an_instance_has_the_groups_of_its_interface(answers):
    assert answers["group"] in answers["instance's groups"]["body"]


async def test_cloudwatch_answers_in_cbor(answers):
    alarms, absent = answers["alarms"], answers["absent dashboard"]
    assert alarms["headers"]["Smithy-Protocol"] == "rpc-v2-cbor"
    assert "iAlarmNamedbusy" in alarms["body"]
    assert "iThreshold\xfb@T\0" in alarms["body"]
    assert (absent["status"], absent["headers"]["x-amzn-query-error"]) == (404, "ResourceNotFound;Sender")


async def test_a_refusal_of_cbor_is_in_cbor(answers):
    refusal = answers["metric stream"]
    assert (refusal["status"], refusal["headers"]["Smithy-Protocol"]) == (501, "rpc-v2-cbor")
    assert refusal["body"].startswith("\xa2")
    assert "cannot serve monitoring:GetMetricStream" in refusal["body"]


async def test_a_distribution_has_only_what_was_set(answers):
    assert answers["distribution"]["status"] < 300
    assert not re.search("None<|ACMCertificateArn", answers["distribution"]["body"])


async def test_what_moto_would_forget_is_unserved(answers):
    assert "forgets a distribution's CustomErrorResponse" in answers["error pages"]["body"]
    assert answers["unserved"] == ("monitoring:GetMetricStream", "cloudfront:CreateDistribution")


async def test_loading_services_ahead_shares_no_id_between_cells(default_lab, answers):
    later = [await answers_to_requests(default_lab) for _ in range(2)]
    vpcs = {re.search(r"<vpcId>.+?<", each["default VPC"]["body"])[0] for each in [answers, *later]}
    assert len(vpcs) == 3


async def test_patched_types_converge(default_lab):
    files = script_files(CLIENT + MAKE_CLUSTER, "python3") | {"aws.tf": CONVERGING}
    transcript = await default_lab.run(files, versions=OLD, steps=["apply", "converged"])
    assert outline(transcript) == [(1, "terraform apply", 0), (2, "terraform plan", 0)], transcript[-1].output
    applied, planned = transcript
    assert "ubuntu-noble-24.04-amd64" in applied.output
    assert not planned.drift, planned.output
    assert applied.unserved is planned.unserved is UNSET


async def test_the_provider_stops_with_our_message_in_each_protocol(default_lab):
    # Each waits for a resource, so that all are tried in the apply and none stops the plan.
    blocks = [f"{block}\ndepends_on = [terraform_data.first]\n}}" for block in REFUSED.values()]
    configuration = "\n".join(['resource "terraform_data" "first" {}', *blocks])
    applied = (await default_lab.run({"main.tf": configuration}, versions=OLD, steps=["apply"]))[-1]
    assert applied.exit_code == 1
    assert set(applied.unserved) == set(REFUSED)
    for operation in REFUSED:
        assert f"emulated AWS cannot serve {operation} " in " ".join(applied.output.split())
