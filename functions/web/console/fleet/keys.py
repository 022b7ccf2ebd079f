"""The Keys page: making, listing and revoking API keys."""

from collections.abc import Mapping

from fastapi import APIRouter, Response

from functions.operating.keys import create_key, list_keys, revoke_keys
from functions.web.console.rendering.pages import page, redirect
from functions.web.console.visit import TheForm, TheVisit, Visit
from seatrial.callers import NewKey
from seatrial.errors import InvalidInput

router = APIRouter(prefix="/fleet/keys")


@router.get("")
def show(visit: TheVisit) -> Response:
    return _keys_page(visit, {})


@router.post("")
def create(visit: TheVisit, form: TheForm) -> Response:
    try:
        made = create_key(
            visit.platform,
            visit.caller,
            form.get("name", "").strip(),
            admin=form.get("rights") == "admin",
            scope="chat" if form.get("rights") == "chat" else "all",
            expires=form.get("expires", "").strip() or None,
        )
    except InvalidInput as error:
        return _keys_page(visit, form, error=error)
    return _keys_page(visit, {}, made=made)


@router.post("/revoke")
def revoke(visit: TheVisit, form: TheForm) -> Response:
    revoke_keys(visit.platform, visit.caller, form.get("name", ""), form.get("id", ""))
    return redirect("/fleet/keys")


def _keys_page(
    visit: Visit, fields: Mapping[str, str], made: NewKey | None = None, error: InvalidInput | None = None
) -> Response:
    newest_first = list_keys(visit.platform, visit.caller)[::-1]
    return page(
        "fleet/keys",
        visit,
        error or 200,
        keys=sorted(newest_first, key=lambda key: key.status != "active"),
        made=made,
        fields=fields,
        problems={error.field or "name": str(error)} if error else {},
    )
