"""The aiohttp application."""

from aiohttp import web

from bisect_service.web import job_routes
from bisect_service.web.access import refuse_foreign
from bisect_service.web.context import SERVICE, Service
from bisect_service.web.problems import as_problems

MOST_UPLOAD_BYTES = 48 * 2**20


def create_app(service: Service) -> web.Application:
    app = web.Application(middlewares=[as_problems, refuse_foreign], client_max_size=MOST_UPLOAD_BYTES)
    app[SERVICE] = service
    app.add_routes([web.get("/healthz", _health), *job_routes.routes])
    app.on_response_prepare.append(_no_sniffing)
    return app


async def _health(request: web.Request) -> web.Response:
    await request.app[SERVICE].database.ping()
    return web.json_response({"status": "ok"})


async def _no_sniffing(_request: web.Request, response: web.StreamResponse) -> None:
    response.headers["X-Content-Type-Options"] = "nosniff"
