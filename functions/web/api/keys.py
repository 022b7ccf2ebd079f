"""Routes for an admin to manage keys."""

from typing import Annotated

from fastapi import APIRouter, Depends, Query

from functions.operating import keys
from functions.web.api.access import TheCaller, ThePlatform
from seatrial.callers import KeyRecord, NewKey, Scope
from seatrial.values import Input, Text, Value


async def _admins_only(caller: TheCaller) -> None:
    caller.require_admin()


router = APIRouter(prefix="/keys", tags=["keys"], dependencies=[Depends(_admins_only)])


class KeyRequest(Input):
    name: Text
    admin: bool = False
    scope: Scope = "all"
    expires: Text | None = None


class Revoked(Value):
    name: str
    revoked: int


@router.post("")
def create_key(platform: ThePlatform, caller: TheCaller, body: KeyRequest) -> NewKey:
    """`expires` is a lifetime, such as `30d`. The key is shown only in this answer."""
    return keys.create_key(platform, caller, body.name, admin=body.admin, scope=body.scope, expires=body.expires)


@router.get("")
def list_keys(platform: ThePlatform, caller: TheCaller) -> list[KeyRecord]:
    return keys.list_keys(platform, caller)


@router.delete("")
def revoke_keys(
    platform: ThePlatform, caller: TheCaller, name: str, key_id: Annotated[str | None, Query(alias="id")] = None
) -> Revoked:
    """One key of that name, or without `id` all of them."""
    return Revoked(name=name, revoked=keys.revoke_keys(platform, caller, name, key_id))
