import base64
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler

import pytest
from standardwebhooks import Webhook, WebhookVerificationError

from functions.operating.incoming_webhooks import receive_status
from functions.operating.secret_checks import secret_checks
from functions.operating.sweep import sweep
from functions.pipeline import outgoing_webhooks
from seatrial.errors import Unauthorized
from seatrial.registry import events
from seatrial.registry.sql import tables
from seatrial.submission.lifecycle import Status
from tests.support.records import add_record
from tests.support.site import Site
from tests.support.stand_ins.hub import serving

INCOMING, OUTGOING = ("whsec_" + base64.b64encode(text).decode() for text in (b"may tear down", b"may only listen"))


class Receiver(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.events.append((dict(self.headers), self.rfile.read(int(self.headers["content-length"]))))
        self.send_response(204)
        self.end_headers()

    def log_message(self, *_):
        pass


class Dripper(Receiver):
    """Answers a byte at a time, for as long as anybody listens."""

    def do_POST(self):
        with suppress(OSError):
            self.wfile.write(b"HTTP/1.1 200 OK\r\nx-slow: ")
            while not self.server.done.wait(0.05):
                self.wfile.write(b"z")


@pytest.mark.parametrize("own_secret", [True, False])
def test_a_receiver_cannot_sign_a_teardown_once_events_have_their_own_secret(tmp_path, own_secret):
    variables, received = {"SEATRIAL_WEBHOOK_SECRET": INCOMING}, []
    if own_secret:
        variables["SEATRIAL_OUTGOING_WEBHOOK_SECRET"] = OUTGOING
    with (
        serving(Receiver, events=received) as url,
        Site(tmp_path, variables=variables, webhook_urls=[url]) as site,
        site.platform() as platform,
    ):
        add_record(platform.registry, status=Status.PENDING)
        outgoing_webhooks.deliver(platform)
        ((headers, body),) = received
        assert Webhook(OUTGOING if own_secret else INCOMING).verify(body, headers)["type"] == "submission.pending"
        check = secret_checks(platform.environment)[-1]
        assert (check.name, check.ok, check.warning) == ("webhooks", True, not own_secret)
        if own_secret:
            with pytest.raises(WebhookVerificationError):
                Webhook(INCOMING).verify(body, headers)
            with pytest.raises(Unauthorized):
                receive_status(platform, headers, body)


def test_a_receiver_that_drips_holds_up_neither_the_sweep_nor_another_and_is_given_up_in_time(tmp_path, monkeypatch):
    monkeypatch.setattr(outgoing_webhooks, "DELIVERY_SECONDS", 2)
    received, done = [], threading.Event()
    with (
        serving(Dripper, done=done) as slow,
        serving(Receiver, events=received) as quick,
        Site(tmp_path, variables={"SEATRIAL_WEBHOOK_SECRET": INCOMING}, webhook_urls=[slow, quick]) as site,
        site.platform() as platform,
    ):
        registry = platform.registry
        add_record(registry, status=Status.FAILED)
        try:
            sweep(platform)
        finally:
            done.set()
        assert (len(received), registry.events.count_undelivered()) == (2, 2)
        long_ago = time.time() - events.OUTBOX_SECONDS - 1
        registry.database.run(tables.outbox.update().values(created_at=long_ago))
        sweep(platform)
        assert registry.events.count_undelivered() == 0
