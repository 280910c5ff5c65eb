"""Carries CBOR, which newer providers speak to CloudWatch and moto does not know, to moto as JSON."""

import json
from dataclasses import replace
from typing import Any

from botocore.model import OperationModel
from botocore.parsers import create_parser
from botocore.serialize import create_serializer
from moto.core.utils import get_service_model

from workers.agent.aws.requests import Answer, AskMoto, Request, Unserved

_CBOR = "smithy-rpc-v2-cbor"
_HEADERS = [("Smithy-Protocol", "rpc-v2-cbor"), ("Content-Type", "application/cbor")]
_MODELS = {"monitoring": "cloudwatch"}  # by the name that requests are signed for


def is_cbor(request: Request) -> bool:
    return "smithy-protocol" in request.headers


def ask_as_json(request: Request, ask_moto: AskMoto) -> Answer:
    """moto's answer to a request in CBOR, in CBOR."""
    service = get_service_model(_MODELS.get(request.signature.service, request.signature.service))
    if "json" not in service.metadata.get("protocols", ()) or "content-encoding" in request.headers:
        raise Unserved("moto lacks CBOR")
    name = request.path.rpartition("/")[2]
    operation = service.operation_model(name)
    arguments = _read(_CBOR, request.body, operation.input_shape)
    sent = create_serializer("json", include_validation=False).serialize_to_request(arguments, operation)
    headers = request.headers | {header.lower(): value for header, value in sent["headers"].items()}
    answer = ask_moto(replace(request, path="/", headers=headers, body=sent["body"]))
    if answer.status >= 300:
        error = json.loads(answer.body)
        codes = [header for header in answer.headers if header[0].lower() == "x-amzn-query-error"]
        refusal = cbor_error(answer.status, error["__type"], error.get("Message") or error.get("message", ""))
        return refusal._replace(headers=refusal.headers + codes)
    # botocore is a client and writes only requests, so it is told that the answer's shape is a request's.
    output = {"input": {"shape": operation.output_shape.name}} if operation.output_shape else {}
    result = _read("json", answer.body, operation.output_shape)
    written = create_serializer(_CBOR, include_validation=False).serialize_to_request(
        result, OperationModel({"name": name, **output}, service)
    )
    return Answer(answer.status, _HEADERS, written["body"])


def cbor_error(status: int, code: str, message: str) -> Answer:
    texts = [text.encode() for text in ("__type", code, "message", message)]
    # A map of two pairs, and each text with its length in four bytes.
    return Answer(
        status, _HEADERS, b"\xa2" + b"".join(b"\x7a" + len(text).to_bytes(4) + text for text in texts)
    )


def _read(protocol: str, body: bytes, shape: Any) -> dict[str, Any]:
    if not body:
        return {}
    parsed = create_parser(protocol).parse({"status_code": 200, "headers": {}, "body": body}, shape)
    return {name: value for name, value in parsed.items() if name != "ResponseMetadata"}
