"""Answers requests with moto, and keeps a log of them. What moto cannot serve is never passed off as AWS."""

import io
import json
import re
import sys
import threading
from dataclasses import replace
from functools import cache, partial
from typing import IO
from urllib.parse import unquote
from xml.sax.saxutils import escape

from moto.moto_server.werkzeug_app import DomainDispatcherApplication, create_backend_app
from werkzeug.exceptions import MethodNotAllowed, NotFound
from werkzeug.test import run_wsgi_app

from workers.agent.aws.cbor import ask_as_json, cbor_error, is_cbor
from workers.agent.aws.operations import operation_of
from workers.agent.aws.patches import is_feigned, patched
from workers.agent.aws.protocol import account_of
from workers.agent.aws.requests import ACCOUNT_HEADER, Answer, Request, Unserved

_ISSUED_KEY = re.compile(rb"<AccessKeyId>(\w+)<")
_ROLE_ACCOUNT = re.compile(r"arn:[\w-]+:iam::(\d{12}):")
_SERVED_UNSIGNED = ("s3:", "sts:AssumeRoleWith", "cognito-")
# The provider retries every other status from 500 up, until the step runs out of time.
_NOT_IMPLEMENTED = 501


class Emulation:
    """One cell's AWS."""

    def __init__(self, account: str, log: IO[str]) -> None:
        """`account` is that of any key that says no other. `log` gets a line of JSON for each request."""
        self._account = account
        self._log = log
        self._moto = DomainDispatcherApplication(application_of)
        self._roles: dict[str, str] = {}  # the account of each key that assuming a role gave
        self._one_at_a_time = threading.Lock()  # moto's state has no locks of its own

    def answer(self, request: Request) -> Answer:
        with self._one_at_a_time:
            operation = operation_of(request)
            try:
                answer, why_not = self._served(operation, request), None
            except Exception as error:
                why_not = f"{type(error).__name__}: {error}"[:200]
                answer = _refusal(request, f"tfbisect's emulated AWS cannot serve {operation} ({why_not})")
            modules = [name for name in self._moto.app_instances if name]
            print(json.dumps([operation, why_not is None, modules]), file=self._log, flush=True)
        return answer

    def _served(self, operation: str, request: Request) -> Answer:
        key = request.signature.access_key
        if is_feigned(operation) or not (key or operation.startswith(_SERVED_UNSIGNED)):
            raise Unserved("moto lacks it")
        account = account_of(key) or self._roles.get(key) or self._account
        request = replace(request, headers={**request.headers, ACCOUNT_HEADER: account})
        ask_moto = partial(patched, operation, ask_moto=self._ask_moto)
        answer = ask_as_json(request, ask_moto) if is_cbor(request) else ask_moto(request)
        role = _ROLE_ACCOUNT.match(request.parameters.get("RoleArn", ""))
        if operation.startswith("sts:AssumeRole") and role and (issued := _ISSUED_KEY.search(answer.body)):
            self._roles[issued[1].decode()] = role[1]
        return answer

    def _ask_moto(self, request: Request) -> Answer:
        headers = {f"HTTP_{name.upper().replace('-', '_')}": value for name, value in request.headers.items()}
        environ = headers | {
            "REQUEST_METHOD": request.method,
            "PATH_INFO": unquote(request.path, "latin-1"),
            "QUERY_STRING": request.query,
            "RAW_URI": f"{request.path}?{request.query}".removesuffix("?"),
            "HTTP_HOST": request.host,
            "SERVER_NAME": request.host,
            "SERVER_PORT": "443",
            "SERVER_PROTOCOL": "HTTP/1.1",
            "CONTENT_TYPE": request.headers.get("content-type", ""),
            "CONTENT_LENGTH": str(len(request.body)),
            "wsgi.url_scheme": "https",
            "wsgi.input": io.BytesIO(request.body),
            "wsgi.errors": sys.stderr,
        }
        parts, status, answered = run_wsgi_app(self._moto, environ, buffered=True)
        answer = Answer(int(status[:3]), list(answered), b"".join(parts))
        if answer.status >= 500:
            raise Unserved(f"moto answers with status {answer.status}")
        # So moto answers a path of which it knows only the start. AWS's errors have a code.
        if answer.status == 404 and request.method != "HEAD" and not answer.body:
            raise Unserved("moto lacks it")
        return answer


@cache
def application_of(service: str) -> object:
    """moto's application for one service. It raises for an address that it lacks, where it would say 404."""

    def refuse(error: Exception) -> None:
        raise Unserved("moto lacks it")

    application = create_backend_app(service)
    application.register_error_handler(NotFound, refuse)
    application.register_error_handler(MethodNotAllowed, refuse)
    return application


def _refusal(request: Request, message: str) -> Answer:
    """An error in the form that the service's own errors have, so that the provider shows its message."""
    service, code = request.signature.service, "NotImplemented"
    if is_cbor(request):
        return cbor_error(_NOT_IMPLEMENTED, code, message)
    error = f"<Error><Code>{code}</Code><Message>{escape(message)}</Message></Error>"
    if service == "s3":
        body = error
    elif service == "ec2":
        body = f"<Response><Errors>{error}</Errors></Response>"
    elif "Action" in request.parameters or service in ("route53", "cloudfront"):
        body = f"<ErrorResponse>{error}</ErrorResponse>"
    else:
        # With the code in a header, as AWS has it, the older SDK would not read the message.
        body = json.dumps({"__type": code, "code": code, "message": message})
    return Answer(_NOT_IMPLEMENTED, [], body.encode())
