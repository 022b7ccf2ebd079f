"""The web app: the same one under `seatrial serve` and on Modal."""

import warnings
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import PackageNotFoundError, version

from anyio import to_thread
from fastapi import FastAPI, Request, Response
from fastapi.middleware.cors import CORSMiddleware
from fastapi.responses import JSONResponse, RedirectResponse

from functions.context import Platform
from functions.web.api import aliases, gateway, judging, submissions, webhooks
from functions.web.console.app import create_console
from functions.web.console.visit import ROOT
from functions.web.failures import CAUGHT, failure_of
from seatrial import errors
from seatrial.serving import openai_wire
from seatrial.serving.body_limit import BodyLimit

THREADS = 200
"""A reply keeps a thread waiting for seconds, and the default of 40 would soon make every other route wait too."""


def create_app(platform: Platform) -> FastAPI:
    # FastAPI causes this warning and hides it while it sets up a route, but our values are built at their first use.
    warnings.filterwarnings("ignore", "The 'alias' attribute with value", module="pydantic")
    # No Swagger page: it loads its scripts from another host.
    app = FastAPI(title="Seatrial", version=_version(), docs_url=None, redoc_url=None, lifespan=_lifespan)
    app.state.platform = platform
    for routes in (submissions, judging, aliases, gateway, webhooks):
        app.include_router(routes.router)
    for path in ("/", ROOT):
        app.add_route(path, _to_console, include_in_schema=False)
    app.mount(ROOT, create_console(platform))
    app.add_middleware(BodyLimit, limit=platform.settings.limits.body_bytes)
    if origins := platform.settings.allowed_origins:
        # Credentials stay off, so the console's cookie is of no use to a page of another origin.
        app.add_middleware(
            CORSMiddleware,
            allow_origins=origins,
            allow_methods=["GET", "POST"],
            allow_headers=["*"],
            expose_headers=["retry-after", "x-seatrial-submission"],
        )
    for kind in CAUGHT:
        app.add_exception_handler(kind, _as_json)
    return app


@asynccontextmanager
async def _lifespan(_: FastAPI) -> AsyncIterator[None]:
    to_thread.current_default_thread_limiter().total_tokens = THREADS
    yield


async def _to_console(_: Request) -> Response:
    return RedirectResponse(f"{ROOT}/")


def _as_json(request: Request, error: Exception) -> Response:
    failure, status, headers = failure_of(error)
    body = openai_wire.error_body(failure) if request.url.path.startswith("/v1/") else errors.to_wire(failure)
    return JSONResponse(body, status, headers)


def _version() -> str:
    try:
        return version("seatrial")
    except PackageNotFoundError:  # Modal ships the source, not the distribution
        return "0"
