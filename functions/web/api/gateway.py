"""The OpenAI-compatible gateway. `model` is a submission's id or an alias."""

from typing import Any

from fastapi import APIRouter, Response
from fastapi.responses import JSONResponse

from functions.submissions import queries
from functions.submissions.chat import chat
from functions.web.api.access import TheCaller, ThePlatform
from seatrial.serving import openai_wire

router = APIRouter(prefix="/v1", tags=["gateway"])


@router.post("/chat/completions")
def chat_completions(platform: ThePlatform, caller: TheCaller, body: openai_wire.ChatCompletionRequest) -> Response:
    reply = chat(platform, caller, body.model, body.chat_request())
    if body.stream:
        return Response("".join(openai_wire.chat_chunks(reply, body)), media_type="text/event-stream")
    return JSONResponse(openai_wire.chat_completion(reply, body.model))


@router.get("/models")
def models(platform: ThePlatform, caller: TheCaller) -> dict[str, Any]:
    names = queries.model_names(platform, caller)
    return {
        "object": "list",
        "data": [{"id": name, "object": "model", "created": 0, "owned_by": "seatrial"} for name in names],
    }
