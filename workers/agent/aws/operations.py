"""Names the API operation of a request, as in "s3:CreateBucket"."""

import re
from functools import cache
from typing import NamedTuple
from urllib.parse import parse_qs

from botocore.exceptions import UnknownServiceError
from moto.core.utils import get_service_model

from workers.agent.aws.cbor import is_cbor
from workers.agent.aws.requests import Request

# The models of each name that requests are signed for, where that is not the name of their one model.
_MODELS = {
    "s3": ("s3control", "s3"),
    "apigateway": ("apigateway", "apigatewayv2"),
    "es": ("opensearch", "es"),
    "ses": ("sesv2",),
    "elasticfilesystem": ("efs",),
    "mobiletargeting": ("pinpoint",),
    "aps": ("amp",),
    "airflow": ("mwaa",),
    "access-analyzer": ("accessanalyzer",),
}


class _Route(NamedTuple):
    operation: str
    method: str
    path: re.Pattern[str]
    query: dict[str, str]  # what the query must have; an empty value stands for any
    headers: list[str]  # what the headers must have


def operation_of(request: Request) -> str:
    """A request that no model knows is named by its method and the start of its path."""
    service = request.signature.service or _service_in_host(request)
    name = (
        request.headers.get("x-amz-target", "").rpartition(".")[2]
        or (request.parameters.get("Action") if service != "s3" else None)
        or (is_cbor(request) and request.path.rpartition("/")[2])
        or _by_route(service, request)
        or f"{request.method} /{request.path.split('/')[1][:40]}"
    )
    return f"{service}:{name}"


def _service_in_host(request: Request) -> str:
    return "s3" if request.bucket_in_host else request.host.partition(".")[0]


def _by_route(service: str, request: Request) -> str | None:
    path = f"/bucket{request.path}" if service == "s3" and request.bucket_in_host else request.path
    for route in routes_of(service):
        if route.method == request.method and route.path.fullmatch(path):
            given = request.parameters
            has_query = all(
                name in given and value in ("", given[name]) for name, value in route.query.items()
            )
            if has_query and all(name in request.headers for name in route.headers):
                return route.operation
    return None


@cache
def routes_of(service: str) -> list[_Route]:
    """The addresses of a service's operations, the most particular first."""
    ranked = []
    for name in _MODELS.get(service, (service,)):
        try:
            model = get_service_model(name)
        except UnknownServiceError:
            continue
        if not model.protocol.startswith("rest"):
            continue
        for operation in map(model.operation_model, model.operation_names):
            path, _, flags = operation.http["requestUri"].partition("?")
            query = {name: values[0] for name, values in parse_qs(flags, keep_blank_values=True).items()}
            shape = operation.input_shape
            required = [shape.members[each].serialization for each in shape.required_members] if shape else []
            query |= {each["name"]: "" for each in required if each.get("location") == "querystring"}
            headers = [each["name"].lower() for each in required if each.get("location") == "header"]
            route = _Route(operation.name, operation.http["method"], _pattern(path), query, headers)
            fixed = len(re.sub(r"\{.*?\}|/", "", path))
            ranked.append(((-fixed, -len(query) - len(headers), operation.deprecated), route))
    return [route for _, route in sorted(ranked, key=lambda pair: pair[0])]


def _pattern(path: str) -> re.Pattern[str]:
    """`{Name}` is one part of a path, and `{Name+}` several."""
    parts = re.split(r"(\{.*?\})", path.rstrip("/"))
    patterns = (
        ".+" if part.endswith("+}") else "[^/]+" if part.endswith("}") else re.escape(part) for part in parts
    )
    return re.compile("".join(patterns) + "/?")
