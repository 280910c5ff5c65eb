"""The emulator's door: a proxy that ends TLS itself, and a plain server for `endpoints` on the loopback."""

import re
import socket
import ssl
from collections.abc import Collection
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler
from urllib.parse import urlsplit

from werkzeug.serving import DechunkedInput

from workers.agent.aws.certificates import Authority
from workers.agent.aws.emulation import Emulation
from workers.agent.aws.requests import Request

_OF_AWS = re.compile(r"[\w.-]+\.(amazonaws\.(com|com\.cn|eu)|api\.aws|amazonwebservices\.com\.cn)")
_TLS_HANDSHAKE = b"\x16"
_SET_BY_THE_FRONT = ("content-length", "transfer-encoding", "connection")


@dataclass(frozen=True)
class Front:
    """Serves connections for one cell."""

    authority: Authority
    emulation: Emulation
    endpoints: Collection[str]  # the hosts that the repro gives in place of AWS's own

    def serve(self, connection: socket.socket, host: str = "localhost") -> None:
        """Answers requests, with TLS or without, until the client hangs up."""
        if connection.recv(1, socket.MSG_PEEK) != _TLS_HANDSHAKE:
            _Handler(connection, self)
            return
        with self.authority.context_for(host).wrap_socket(connection.dup(), server_side=True) as secured:
            _Handler(secured, self)

    def endpoint_of(self, host: str) -> str | None:
        """The repro's own endpoint that this host is, or is a subdomain of."""
        return max(
            (each for each in self.endpoints if f".{host}".endswith(f".{each}")), key=len, default=None
        )


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def __init__(self, connection: socket.socket, front: Front) -> None:
        self._front = front
        super().__init__(connection, ("", 0), None)  # type: ignore[arg-type]

    def do_CONNECT(self) -> None:
        self.close_connection = True
        host = self.path.rpartition(":")[0].lower()
        if not self._is_emulated(host) or isinstance(self.connection, ssl.SSLSocket):
            # Go gives these words as its error. They begin as they would with no proxy.
            self.send_response_only(403, f"dial tcp: lookup {host}: the sandbox has no network")
            self.end_headers()
            return
        self.send_response_only(200)
        self.end_headers()
        self._front.serve(self.connection, host)

    def _answer(self) -> None:
        host = urlsplit(f"//{self.headers['Host']}").hostname or ""
        if not self._is_emulated(host):
            self.close_connection = True  # any answer would pass for the host's own
            return
        answer = self._front.emulation.answer(self._request(host))
        self.send_response_only(answer.status)
        for name, value in answer.headers:
            if self.command == "HEAD" or name.lower() not in _SET_BY_THE_FRONT:
                self.send_header(name, value)
        if self.command != "HEAD":
            self.send_header("Content-Length", str(len(answer.body)))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(answer.body)

    do_GET = do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = _answer

    def _is_emulated(self, host: str) -> bool:
        return bool(_OF_AWS.fullmatch(host) or self._front.endpoint_of(host))

    def _request(self, host: str) -> Request:
        headers = {name.lower(): value for name, value in self.headers.items()}
        if headers.pop("transfer-encoding", "") == "chunked":
            body = DechunkedInput(self.rfile).read()  # type: ignore[arg-type]
        else:
            body = self.rfile.read(int(headers.get("content-length", 0)))
        path, _, query = re.sub(r"^https?://[^/]*", "", self.path).partition("?")
        request = Request(self.command, host, path or "/", query, headers, body)
        if (endpoint := self._front.endpoint_of(host)) and request.signature.service == "s3":
            # moto finds a bucket only in a host of the form that AWS has.
            kind = "s3-control" if path.startswith("/v20180820/") else "s3"
            host = f"{host.removesuffix(endpoint)}{kind}.{request.signature.region}.amazonaws.com"
            return Request(self.command, host, request.path, query, headers, body)
        return request

    def log_message(self, format: str, *args: object) -> None:
        """Keeps quiet. Nobody reads the sandbox's standard error while it lives."""
