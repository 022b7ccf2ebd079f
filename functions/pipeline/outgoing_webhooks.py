"""Delivers the signed event that each change of status has left in the outbox."""

import contextlib
from datetime import UTC, datetime

import httpx
from standardwebhooks.webhooks import EmptyWebhookSecretError, Webhook

from functions.context import Platform
from seatrial.config.environment import Environment
from seatrial.errors import Unavailable
from seatrial.registry.events import Delivery

TIMEOUT = 5


def signer(environment: Environment) -> Webhook | None:
    if not (secret := environment.overrides.get("WEBHOOK_SECRET")):
        return None
    try:
        return Webhook(secret)
    except (ValueError, EmptyWebhookSecretError):
        return Webhook(secret.encode())  # not the standard's base64, so the text itself is the key


def deliver(platform: Platform) -> None:
    """Stops at a receiver's first failure. The rest wait for the next call: the sweep makes one each time."""
    events, urls = platform.registry.events, platform.settings.webhook_urls
    if not urls or (webhook := signer(platform.environment)) is None:
        return
    with contextlib.suppress(Unavailable), httpx.Client(timeout=TIMEOUT) as client:
        for url in urls:
            while (delivery := events.take_due(url)) and _sent(client, webhook, delivery):
                events.delivered(delivery)


def _sent(client: httpx.Client, webhook: Webhook, delivery: Delivery) -> bool:
    now = datetime.now(UTC)
    headers = {
        "content-type": "application/json",
        "webhook-id": delivery.id,
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": webhook.sign(delivery.id, now, delivery.body),
    }
    try:
        return client.post(delivery.url, content=delivery.body, headers=headers).is_success
    except httpx.HTTPError:
        return False
