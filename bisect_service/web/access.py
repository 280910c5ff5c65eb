"""On loopback no token is needed, so a browser must not be usable as a way in."""

import re

from aiohttp import web
from aiohttp.typedefs import Handler

_LOOPBACK = re.compile(r"(localhost|127\.0\.0\.1|\[::1\])(:\d{1,5})?", re.IGNORECASE)


@web.middleware
async def refuse_foreign(request: web.Request, handler: Handler) -> web.StreamResponse:
    if not _LOOPBACK.fullmatch(request.host):
        raise web.HTTPForbidden(text="the Host header must be localhost or 127.0.0.1")
    origin = request.headers.get("Origin")
    if origin is not None and origin.lower() != f"http://{request.host}".lower():
        raise web.HTTPForbidden(text="requests from other sites are refused")
    return await handler(request)
