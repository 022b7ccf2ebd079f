"""The fleet, for admins: what runs, what it costs, and what the next sweep would do."""

from fastapi import APIRouter, Response

from functions.operating.sweep import sweep
from functions.web.api.access import require_admin
from functions.web.console.pages import page
from functions.web.console.visit import TheVisit
from seatrial.registry.listing import Selection
from seatrial.submission.lifecycle import ACTIVE, Status

ROWS = 50

router = APIRouter()


@router.get("/fleet")
def show(visit: TheVisit) -> Response:
    require_admin(visit.caller)
    registry = visit.platform.registry
    running = Selection(statuses=ACTIVE | {Status.TEARING_DOWN}, order="cost", descending=True, limit=ROWS)
    totals = registry.listing.totals()
    return page(
        "fleet",
        visit,
        totals=totals,
        running=registry.listing.records(running),
        running_count=registry.listing.count(running),
        actions=sweep(visit.platform, dry_run=True),
        aliases=registry.aliases.all(),
        most=ROWS,
    )
