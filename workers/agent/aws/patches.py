"""Where moto answers as if all were well and AWS would have done something else.

A change here changes what runs print, so raise the last number of `AWS_EMULATOR` with it.
"""

import re
from collections.abc import Callable
from dataclasses import replace

from workers.agent.aws.requests import Answer, Request

# moto takes these for other operations on a bucket, or needs a Docker engine to run a function.
_FEIGNED = re.compile(
    r"s3:\w+Bucket(Analytics|IntelligentTiering|Metrics|Metadata\w*)Configurations?"
    r"|s3:\w+BucketAbac|s3:PutBucketRequestPayment|s3:GetBucketPolicyStatus|lambda:Invoke\w*"
)


def is_feigned(operation: str) -> bool:
    """Whether moto would answer the operation without carrying it out."""
    return bool(_FEIGNED.fullmatch(operation))


def patched(operation: str, request: Request, ask_moto: Callable[[Request], Answer]) -> Answer:
    """moto's answer, with whatever else it takes for the request to have AWS's effect."""
    answer = ask_moto(request)
    if operation == "s3:CreateBucket" and answer.status == 200:
        _keep_bucket_tags(request, ask_moto)
    return answer


def _keep_bucket_tags(request: Request, ask_moto: Callable[[Request], Answer]) -> None:
    """From release 6.23.0 the provider sends a bucket's tags with its creation, where moto drops them."""
    if tags := re.search(rb"<Tags>(.+)</Tags>", request.body, re.DOTALL):
        ask_moto(replace(request, query="tagging", body=b"<Tagging><TagSet>%s</TagSet></Tagging>" % tags[1]))
