"""Status events, signed as a sender would."""

import base64
import json
import uuid
from datetime import UTC, datetime, timedelta

from standardwebhooks import Webhook

SECRET = "whsec_" + base64.b64encode(b"the secret of the webhooks").decode()


def signed(action, submission_id, *, secret=SECRET, age=0, event_id=None):
    body = json.dumps(
        {"type": f"submission.{action}", "data": {"submission_id": submission_id, "reason": "by the platform"}}
    )
    when, event_id = datetime.now(UTC) - timedelta(seconds=age), event_id or uuid.uuid4().hex
    signature = Webhook(secret).sign(event_id, when, body)
    headers = {"webhook-id": event_id, "webhook-timestamp": str(int(when.timestamp())), "webhook-signature": signature}
    return {"content": body, "headers": headers}
