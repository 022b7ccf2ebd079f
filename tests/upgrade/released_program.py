"""A user's program, written against the first release. It runs with that release's client, and with today's."""

import sys

import seatrial
from seatrial import Client, Conversation, GenerationParams, Message, Status, Submission

url, key, repo = sys.argv[1:]
params = GenerationParams(max_output_tokens=8, best_of=2).replace(temperature=0.9)
submission = Submission(model_repo=repo, generation_params=params).replace(model_name="Mine")

with Client(url, key, timeout=120) as client:
    plan = client.plan(submission)
    record = client.wait(client.submit(submission, idempotency_key=key).submission_id, timeout=300)
    name = record.submission_id
    assert (record.status, record.setback, record.display_name) == (Status.DEPLOYED, None, "Mine"), record
    assert (name, record.generation_params, record.formatter) == (plan.submission_id, params, seatrial.Formatter())
    reply = client.chat(name, Conversation(chat_history=[Message(sender="user", message="Hello")]))
    assert (reply.model_name, len(reply.candidates)) == (name, 2)
    assert client.stress(name).failed_requests == 0
    assert name in [each.submission_id for each in client.submissions()]
    assert name in [row["submission_id"] for row in client.leaderboard()]
    assert any("Quantize" in line.entry for line in client.logs(name, after=0))
    assert list(client.preferences(name)) == []
    client.teardown(name, force=False)
    assert client.wait(name).status == "torndown"
    for call, expected in ((client.redeploy, seatrial.Conflict), (lambda _: client.get("x_v1"), seatrial.NotFound)):
        try:
            call(name)
        except expected:
            continue
        raise AssertionError(f"{expected.__name__} was not raised")
