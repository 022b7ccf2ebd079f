"""Reads a JSON body whatever its Content-Type, which KServe's clients often leave out."""

from typing import TypeVar

from pydantic import ValidationError
from starlette.requests import Request

from seatrial.values import Value, explain

V = TypeVar("V", bound=Value)


async def read(request: Request, shape: type[V]) -> V:
    try:
        return shape.model_validate_json(await request.body())
    except ValidationError as error:
        raise explain(error.errors()) from None
