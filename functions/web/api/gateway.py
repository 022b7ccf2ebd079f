"""The OpenAI-compatible gateway. `model` is a submission's id or an alias."""

from typing import Any

from fastapi import APIRouter, Response
from fastapi.responses import JSONResponse

from functions.submissions.chat import chat
from functions.web.api.access import TheCaller, ThePlatform
from seatrial.registry.listing import Selection
from seatrial.serving import openai_wire
from seatrial.submission.lifecycle import Status

router = APIRouter(prefix="/v1", tags=["gateway"])


@router.post("/chat/completions")
def chat_completions(platform: ThePlatform, caller: TheCaller, body: openai_wire.ChatCompletionRequest) -> Response:
    reply = chat(platform, caller, body.model, body.chat_request())
    if body.stream:
        return Response("".join(openai_wire.chat_chunks(reply, body)), media_type="text/event-stream")
    return JSONResponse(openai_wire.chat_completion(reply, body.model))


@router.get("/models")
def models(platform: ThePlatform, caller: TheCaller) -> dict[str, Any]:
    own = Selection(developer=None if caller.admin else caller.name, statuses=frozenset({Status.DEPLOYED}))
    names = [*(alias.name for alias in platform.registry.aliases.all()), *platform.registry.listing.statuses(own)]
    return {
        "object": "list",
        "data": [{"id": name, "object": "model", "created": 0, "owned_by": "seatrial"} for name in names],
    }
