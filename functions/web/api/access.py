"""Who is calling. The API takes a key only from a header, never from a cookie."""

from typing import Annotated

from fastapi import Depends, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from functions.context import Platform
from seatrial.errors import Forbidden, Unauthorized
from seatrial.registry.keys import Caller, digest


async def _platform(request: Request) -> Platform:
    platform: Platform = request.app.state.platform
    return platform


ThePlatform = Annotated[Platform, Depends(_platform)]
_Bearer = Annotated[HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))]


def authenticate(platform: Platform, key_digest: str) -> Caller:
    keys = platform.registry.keys
    if (caller := keys.caller(key_digest)) is None:
        raise Unauthorized("This key is unknown or revoked. Ask the operator for a new one.")
    if not caller.admin:
        keys.spend("requests", caller.name, platform.settings.limits.requests_per_minute)
    return caller


def _caller(platform: ThePlatform, bearer: _Bearer) -> Caller:
    if bearer is None:
        raise Unauthorized("Send your key in the header `Authorization: Bearer KEY`.")
    return authenticate(platform, digest(bearer.credentials))


TheCaller = Annotated[Caller, Depends(_caller)]


def require_admin(caller: Caller) -> None:
    if not caller.admin:
        raise Forbidden("This takes an admin's key.")
