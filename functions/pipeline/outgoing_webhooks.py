"""Delivers the signed event that each change of status has left in the outbox."""

import asyncio
import contextlib
import time
from datetime import UTC, datetime

import httpx
from standardwebhooks.webhooks import EmptyWebhookSecretError, Webhook

from functions.context import Platform
from seatrial.errors import Unavailable
from seatrial.registry.events import Delivery, Events

DELIVERY_SECONDS = 5
"""For one event, from connecting to the answer's status. A timeout on each read would let a receiver drip for ever."""
ROUND_SECONDS = 10
"""No delivery starts later than this into a round, however many events wait."""


def signer(secret: str) -> Webhook:
    try:
        return Webhook(secret)
    except (ValueError, EmptyWebhookSecretError):
        return Webhook(secret.encode())  # not the standard's base64, so the text itself is the key


def deliver(platform: Platform) -> None:
    """Stops at a receiver's first failure. The rest wait for the next call: the sweep makes one each time."""
    urls, overrides = platform.settings.webhook_urls, platform.environment.overrides
    # The first release had one secret for both directions, and its receivers still verify with that.
    secret = overrides.get("OUTGOING_WEBHOOK_SECRET") or overrides.get("WEBHOOK_SECRET")
    if urls and secret:
        asyncio.run(_deliver_all(platform.registry.events, urls, signer(secret)))


async def _deliver_all(events: Events, urls: tuple[str, ...], webhook: Webhook) -> None:
    deadline = time.monotonic() + ROUND_SECONDS

    async def deliver_to(url: str) -> None:
        with contextlib.suppress(Unavailable):
            while time.monotonic() < deadline and (delivery := events.take_due(url)):
                if not await _sent(client, webhook, delivery):
                    return
                events.delivered(delivery)

    async with httpx.AsyncClient(timeout=None) as client:
        await asyncio.gather(*map(deliver_to, urls))


async def _sent(client: httpx.AsyncClient, webhook: Webhook, delivery: Delivery) -> bool:
    now = datetime.now(UTC)
    headers = {
        "content-type": "application/json",
        "webhook-id": delivery.id,
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": webhook.sign(delivery.id, now, delivery.body),
    }
    try:
        # The answer's body is never read, so it can be neither endless nor huge.
        async with (
            asyncio.timeout(DELIVERY_SECONDS),
            client.stream("POST", delivery.url, content=delivery.body, headers=headers) as answer,
        ):
            return answer.is_success
    except (httpx.HTTPError, httpx.InvalidURL, TimeoutError):
        return False
