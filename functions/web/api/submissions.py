"""Routes for submissions."""

from typing import Annotated, get_args

from fastapi import APIRouter, Header, Query

from functions.context import Platform
from functions.pipeline.advance import wake
from functions.submissions import status, submit
from functions.submissions.chat import chat
from functions.submissions.stress import stress
from functions.web.api.access import TheCaller, ThePlatform
from seatrial.registry.entry import Entry
from seatrial.registry.keys import Caller
from seatrial.registry.listing import Selection
from seatrial.registry.usage import Hour
from seatrial.serving.predictor_client import ChatRequest
from seatrial.submission.fields import HubToken, SubmitRequest
from seatrial.submission.formatter import Conversation
from seatrial.submission.lifecycle import Status
from seatrial.submission.records import Change, LogLine, Plan, Reply, StressReport, SubmissionRecord
from seatrial.values import Input, Text, Value

LOG_LINES = 10_000
PAGE = 500

router = APIRouter(tags=["submissions"])

Count = Annotated[int, Query(ge=0, lt=2**62)]


class Submitted(Value):
    submission_id: str


class RecordWithLog(SubmissionRecord):
    logs: list[LogLine]


class BlendRequest(Input):
    submissions: list[Text]


class ResubmitRequest(Input):
    hf_auth_token: HubToken = None


@router.post("/models/submit")
def submit_model(
    platform: ThePlatform,
    caller: TheCaller,
    body: SubmitRequest,
    idempotency_key: Annotated[str | None, Header(pattern=r"^[!-~]{1,200}$")] = None,
) -> Submitted:
    """Runs preflight, makes the record and answers. The pipeline goes on behind."""
    token = body.hf_auth_token
    return _started(
        platform, submit.submit(platform, caller, body.submission(), hub_token=token, idempotency_key=idempotency_key)
    )


@router.post("/models/plan")
def plan_model(platform: ThePlatform, caller: TheCaller, body: SubmitRequest) -> Plan:
    """Preflight only."""
    return submit.preview(platform, caller, body.submission(), body.hf_auth_token)


@router.post("/models/submit_blend")
def submit_blend(platform: ThePlatform, caller: TheCaller, body: BlendRequest) -> Submitted:
    return _started(platform, submit.blend(platform, caller, body.submissions))


@router.get("/models/")
def list_statuses(platform: ThePlatform, caller: TheCaller) -> dict[str, Status]:
    return platform.registry.listing.statuses(_own(caller))


@router.get("/submissions")
def list_records(platform: ThePlatform, caller: TheCaller, offset: Count = 0) -> list[SubmissionRecord]:
    """Oldest first, 500 at a time."""
    records = platform.registry.listing.records(_own(caller).replace(offset=offset, limit=PAGE))
    return [shown_to(caller, record) for record in records]


@router.get("/models/{submission_id}")
def show(platform: ThePlatform, caller: TheCaller, submission_id: str, logs: bool = True) -> RecordWithLog:
    """With the log's first 10,000 lines. `/logs` pages through all of it."""
    record = _record(platform, caller, platform.visible(caller, submission_id))
    lines = platform.registry.logs.after(submission_id, limit=LOG_LINES) if logs else []
    return RecordWithLog(**dict(record), logs=lines)


@router.get("/models/{submission_id}/logs")
def logs(platform: ThePlatform, caller: TheCaller, submission_id: str, after: Count = 0) -> list[LogLine]:
    return platform.registry.logs.after(platform.visible(caller, submission_id).id, after)


@router.get("/models/{submission_id}/history")
def history(platform: ThePlatform, caller: TheCaller, submission_id: str) -> list[Change]:
    return platform.registry.submissions.history(platform.visible(caller, submission_id).id)


@router.get("/models/{submission_id}/usage")
def usage(
    platform: ThePlatform, caller: TheCaller, submission_id: str, hours: Annotated[int, Query(ge=1, le=9000)] = 168
) -> list[Hour]:
    return platform.registry.usage.hours(platform.visible(caller, submission_id).id, hours)


@router.post("/models/{submission_id}/chat")
def chat_with(platform: ThePlatform, caller: TheCaller, submission_id: str, body: Conversation) -> Reply:
    return chat(platform, caller, submission_id, ChatRequest(conversation=body))


@router.post("/models/{submission_id}/resubmit")
def resubmit(
    platform: ThePlatform, caller: TheCaller, submission_id: str, body: ResubmitRequest | None = None
) -> Submitted:
    return _started(platform, submit.resubmit(platform, caller, submission_id, body.hf_auth_token if body else None))


@router.post("/models/{submission_id}/stress")
def stress_again(platform: ThePlatform, caller: TheCaller, submission_id: str) -> StressReport:
    return stress(platform, caller, submission_id)


def _add_action(action: status.Action) -> None:
    def act(platform: ThePlatform, caller: TheCaller, submission_id: str, force: bool = False) -> SubmissionRecord:
        entry = status.request(platform, caller, action, submission_id, force=force)
        wake(platform, entry)
        return _record(platform, caller, entry)

    path = f"/models/{{submission_id}}/{action}"
    router.post(path, name=action, description="Answers at once. `settled` turns true when the work is done.")(act)
    router.get(path, name=f"{action}_by_get", deprecated=True, description="For older clients. Use POST.")(act)


for _action in get_args(status.Action):
    _add_action(_action)


def shown_to(caller: Caller, record: SubmissionRecord) -> SubmissionRecord:
    """A predictor's address is the operator's business."""
    return record if caller.admin else record.replace(url=None)


def _record(platform: Platform, caller: Caller, entry: Entry) -> SubmissionRecord:
    return shown_to(caller, platform.registry.listing.record(entry.id))


def _own(caller: Caller) -> Selection:
    return Selection(developer=None if caller.admin else caller.name)


def _started(platform: Platform, entry: Entry) -> Submitted:
    wake(platform, entry)
    return Submitted(submission_id=entry.id)
