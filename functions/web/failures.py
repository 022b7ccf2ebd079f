"""Any exception as what a caller is told, whether in JSON or on a page."""

import math

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException

from seatrial import errors
from seatrial.serving import openai_wire
from seatrial.values import explain

CAUGHT = (errors.SeatrialError, RequestValidationError, HTTPException, Exception)


def failure_of(error: Exception) -> tuple[errors.SeatrialError, int, dict[str, str]]:
    """The error to show, its status and its headers."""
    headers: dict[str, str] = {}
    if isinstance(error, errors.SeatrialError):
        failure, status = error, error.http_status
    elif isinstance(error, RequestValidationError):
        failure, status = explain(error.errors()), 400
    elif isinstance(error, HTTPException):
        failure, status, headers = errors.InvalidInput(f"{error.detail}."), error.status_code, dict(error.headers or {})
    else:  # the server's own output has the traceback; a stranger gets none of it
        failure, status = errors.SeatrialError("The server failed. Its output has the cause."), 500
    if isinstance(failure, errors.Unavailable):
        headers["retry-after"] = str(math.ceil(failure.retry_after or 1))
    if isinstance(failure, errors.Unauthorized):
        headers["www-authenticate"] = "Bearer"
    if isinstance(failure, errors.TooSlow):
        headers["connection"] = "close"
    return failure, status, headers


def error_response(request: Request, error: Exception) -> Response:
    failure, status, headers = failure_of(error)
    body = openai_wire.error_body(failure) if request.scope["path"].startswith("/v1/") else errors.to_wire(failure)
    return JSONResponse(body, status, headers)
