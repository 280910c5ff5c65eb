"""Answering a browser."""

import json

from aiohttp import web
from aiohttp.typedefs import Handler

from bisect_service.pages.site import POLICY, Site
from bisect_service.web.context import CALLER, Call, Caller
from bisect_service.web.problems import PROBLEM_JSON
from bisect_service.web.routing import TABLE

HTML = "text/html"


def site_for(call: Call) -> Site:
    """The pages as this caller may see them."""
    caller = call.request.get(CALLER, Caller(only_public=True))
    return Site(
        call.database,
        only_public=caller.only_public,
        signed_in=caller.token_id is not None,
        repositories=call.service.repositories,
    )


def page(text: str | None, status: int = 200, media: str = HTML) -> web.Response:
    """The response that carries a page. None, for a page that was not found, is a 404."""
    if text is None:
        raise web.HTTPNotFound(text="there is no such page")
    headers = {
        "Content-Security-Policy": f"{POLICY}; frame-ancestors 'none'",
        "Referrer-Policy": "same-origin",
    }
    return web.Response(
        body=text.encode(errors="replace"),
        status=status,
        content_type=media,
        charset="utf-8",
        headers=headers,
    )


def see_other(location: str) -> web.Response:
    return web.Response(status=303, headers={"Location": location})


def sign_in_page(call: Call, next_page: str, problem: str | None = None, status: int = 200) -> web.Response:
    return page(site_for(call).render("problem.html", next=next_page, detail=problem), status)


@web.middleware
async def problems_as_pages(request: web.Request, handler: Handler) -> web.StreamResponse:
    """Shows a browser a problem as a page, and a missing token as the form to sign in."""
    response = await handler(request)
    route = request.app[TABLE].get(request.match_info.route)
    wants_page = route.media == HTML if route else HTML in request.headers.get("Accept", "")
    if not wants_page or not isinstance(response, web.Response) or response.content_type != PROBLEM_JSON:
        return response
    call = Call(request)
    if response.status != 401:
        problem = json.loads(response.text or "")
        return page(site_for(call).render("problem.html", next=None, **problem), response.status)
    shown = sign_in_page(call, str(request.rel_url) if request.method == "GET" else "/", status=401)
    shown.headers["WWW-Authenticate"] = response.headers["WWW-Authenticate"]
    return shown
