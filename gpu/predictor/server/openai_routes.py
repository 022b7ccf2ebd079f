"""OpenAI's routes. Candidates are ranked whole, so a stream starts once the best is chosen."""

import time

from fastapi import APIRouter, Request, Response
from fastapi.responses import JSONResponse

from gpu.predictor.server.bodies import read
from gpu.predictor.server.service import Service
from seatrial.serving import openai_wire as wire

PREFIX = "/openai/v1"
_EVENTS = "text/event-stream"


def router(service: Service) -> APIRouter:
    routes = APIRouter(prefix=PREFIX)
    card = {"id": service.spec.name, "object": "model", "created": int(time.time()), "owned_by": "seatrial"}

    @routes.get("/models")
    async def models() -> object:
        return {"object": "list", "data": [card]}

    @routes.get("/models/{name}")
    async def model(name: str) -> object:
        service.check_name(name)
        return card

    @routes.post("/chat/completions")
    async def chat(request: Request) -> Response:
        body = await read(request, wire.ChatCompletionRequest)
        service.check_name(body.model)
        asked = body.chat_request()
        (reply,) = await service.replies(request, [asked.conversation], asked.overrides, asked.seed)
        if body.stream:
            return Response("".join(wire.chat_chunks(reply, body)), media_type=_EVENTS)
        return JSONResponse(wire.chat_completion(reply, body.model))

    @routes.post("/completions")
    async def complete(request: Request) -> Response:
        body = await read(request, wire.CompletionRequest)
        service.check_name(body.model)
        replies = await service.replies(request, body.prompts, body.overrides(), body.seed)
        if body.stream:
            return Response("".join(wire.completion_chunks(replies, body)), media_type=_EVENTS)
        return JSONResponse(wire.completion(replies, body.model))

    return routes
