"""One submission: its page, what keeps that page live, its log, and the changes of status."""

from collections.abc import Iterator
from typing import Annotated, Any

from fastapi import APIRouter, Query, Response
from fastapi.responses import StreamingResponse

from functions.pipeline.advance import wake
from functions.submissions import status, submit
from functions.web.api.submissions import shown_to
from functions.web.console import charts
from functions.web.console.leaderboard import row_for
from functions.web.console.pages import attachment, page, redirect
from functions.web.console.timeline import timeline
from functions.web.console.visit import TheForm, TheVisit, Visit
from seatrial.errors import Conflict, NotFound
from seatrial.registry.entry import Entry
from seatrial.submission.formatter import USER, Conversation
from seatrial.submission.lifecycle import GONE

LOG_LINES = 500
COMMENTS = 20
POLL_SHARE = 0.1
"""Of a developer's request limit, the most that one open page spends on staying live."""

SAMPLE = (
    Conversation(memory="A lighthouse keeper.", prompt="A storm is coming in.", bot_name="Mara", user_name="Sam")
    .then("Mara", "You made it before the rain.")
    .then(USER, "Will the lamp hold?")
)

LineNumber = Annotated[int | None, Query(ge=0, lt=2**62)]

router = APIRouter(prefix="/submissions/{submission_id}")


@router.get("")
def show(visit: TheVisit, submission_id: str) -> Response:
    try:
        entry = visit.platform.visible(visit.caller, submission_id)
    except NotFound:
        return page("public", visit, row=row_for(visit, visit.platform.registry.listing.record(submission_id)))
    return _whole_page(visit, entry)


@router.get("/live")
def live(visit: TheVisit, submission_id: str, after: LineNumber = None) -> Response:
    """The parts of the page that change, and the log's new lines."""
    # The log is read last, so that a page which stops asking has every line.
    state = _state(visit, visit.platform.visible(visit.caller, submission_id))
    lines = visit.platform.registry.logs.after(submission_id, after or 0, LOG_LINES)
    if len(lines) == LOG_LINES:
        state["poll_seconds"] = _pace(visit, 1)
    return page("submission_live", visit, lines=lines, **state)


@router.get("/log")
def log(visit: TheVisit, submission_id: str, before: LineNumber = None) -> Response:
    entry = visit.platform.visible(visit.caller, submission_id)
    return page("log", visit, entry=entry, before=before, **_log_page(visit, entry, before))


@router.get("/log.txt")
def whole_log(visit: TheVisit, submission_id: str) -> Response:
    entry, logs = visit.platform.visible(visit.caller, submission_id), visit.platform.registry.logs

    def pieces() -> Iterator[str]:
        last = 0
        while lines := logs.after(entry.id, last):
            yield "".join(f"{line.timestamp} {line.level} {line.entry}\n" for line in lines)
            last = lines[-1].number

    return StreamingResponse(pieces(), headers=attachment(f"{entry.id}.log"), media_type="text/plain")


@router.get("/teardown")
def confirm_teardown(visit: TheVisit, submission_id: str) -> Response:
    entry = visit.platform.visible(visit.caller, submission_id)
    return page("teardown", visit, entry=entry, aliases=visit.platform.registry.aliases.naming(entry.id))


@router.post("/resubmit")
def resubmit_unchanged(visit: TheVisit, _: TheForm, submission_id: str) -> Response:
    """For a blend, which has no form."""
    entry = submit.resubmit(visit.platform, visit.caller, submission_id)
    wake(visit.platform, entry)
    return redirect(f"/submissions/{entry.id}")


@router.post("/{action}")
def act(visit: TheVisit, form: TheForm, submission_id: str, action: status.Action) -> Response:
    platform, caller = visit.platform, visit.caller
    try:
        entry = status.request(platform, caller, action, submission_id, force="force" in form)
    except Conflict as error:
        return _whole_page(visit, platform.visible(caller, submission_id), error)
    wake(platform, entry)
    return redirect(f"/submissions/{entry.id}")


def _whole_page(visit: Visit, entry: Entry, refusal: Conflict | None = None) -> Response:
    code = refusal.http_status if refusal else 200
    state = _state(visit, entry)
    return page("submission", visit, code, refusal=refusal, sample=SAMPLE, **state, **_log_page(visit, entry))


def _state(visit: Visit, entry: Entry) -> dict[str, Any]:
    registry = visit.platform.registry
    record, hours = shown_to(visit.caller, registry.listing.record(entry.id)), registry.usage.hours(entry.id)
    finished = entry.status in GONE and entry.settled
    return {
        "record": record,
        "row": row_for(visit, record),
        "steps": timeline(entry),
        "history": registry.submissions.history(entry.id),
        "comments": registry.feedback.latest(entry.id, COMMENTS),
        "hours": hours,
        "stress_chart": charts.stress(record.stress),
        "usage_chart": charts.usage(hours),
        "latency_chart": charts.latency(hours),
        "poll_seconds": 0 if finished else _pace(visit, 1 if entry.has_work else 10),
    }


def _pace(visit: Visit, seconds: float) -> float:
    limit = visit.platform.settings.limits.requests_per_minute
    return seconds if visit.caller.admin else max(seconds, 60 / (limit * POLL_SHARE))


def _log_page(visit: Visit, entry: Entry, before: int | None = None) -> dict[str, Any]:
    lines = visit.platform.registry.logs.last(entry.id, LOG_LINES + 1, before)
    return {"lines": lines[-LOG_LINES:], "earlier": len(lines) > LOG_LINES}
