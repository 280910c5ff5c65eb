"""Every error leaves as application/problem+json."""

import logging
from http import HTTPStatus

from aiohttp import web
from aiohttp.typedefs import Handler

from bisect_service.errors import Fault, InputError, LimitError

log = logging.getLogger(__name__)


def problem(status: int, detail: str, headers: dict[str, str] | None = None) -> web.Response:
    body = {"type": "about:blank", "title": HTTPStatus(status).phrase, "status": status, "detail": detail}
    return web.json_response(body, status=status, headers=headers, content_type="application/problem+json")


@web.middleware
async def as_problems(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except LimitError as error:
        return problem(413, str(error))
    except InputError as error:
        return problem(400, str(error))
    except Fault as error:
        return problem(503, str(error))
    except web.HTTPError as error:
        allow = {"Allow": error.headers["Allow"]} if "Allow" in error.headers else None
        return problem(error.status, error.text or error.reason, allow)
    except (web.HTTPException, ConnectionError):
        raise
    except Exception:
        log.exception("%s %s failed", request.method, request.path)
        return problem(500, "a fault of ours; the service's log has the details")
