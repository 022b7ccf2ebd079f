"""The fleet, for admins: what runs, what it costs, and what the next sweep would do."""

from fastapi import APIRouter, Response

from functions.operating.fleet import fleet
from functions.web.console.rendering.pages import page
from functions.web.console.visit import TheVisit

ROWS = 50

router = APIRouter()


@router.get("/fleet")
def show(visit: TheVisit) -> Response:
    return page("fleet/overview", visit, most=ROWS, **vars(fleet(visit.platform, visit.caller, ROWS)))
