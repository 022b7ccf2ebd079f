"""Who is calling. The API takes a key only from a header, never from a cookie."""

from typing import Annotated

from fastapi import Depends, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from functions.context import Platform
from functions.operating.keys import authenticate
from seatrial.callers import Caller, digest
from seatrial.errors import Unauthorized


async def _platform(request: Request) -> Platform:
    platform: Platform = request.app.state.platform
    return platform


ThePlatform = Annotated[Platform, Depends(_platform)]
_Bearer = Annotated[HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))]


def _caller(platform: ThePlatform, bearer: _Bearer) -> Caller:
    if bearer is None:
        raise Unauthorized("Send your key in the header `Authorization: Bearer KEY`.")
    return authenticate(platform, digest(bearer.credentials))


TheCaller = Annotated[Caller, Depends(_caller)]
