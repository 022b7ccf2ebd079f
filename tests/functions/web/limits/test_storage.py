import sqlalchemy as sa

from seatrial.registry.sql import tables
from tests.support.predictors import answering, said


def talk(text):
    return [{"sender": "user", "message": text}]


def test_what_one_developer_can_store_is_bounded_for_each_item_and_each_day(serve, database_url):
    server = serve({"SEATRIAL_DATABASE_URL": database_url}, limits={"stored_bytes_per_day": 250_000})
    greedy, registry = server.client("greedy"), server.platform.registry
    with answering(lambda *_: said("Hello")) as endpoint:
        name, _ = server.model(endpoint.url), server.model(endpoint.url)

        def battle(client, text):
            return client.post("/battles", json={"chat_history": talk(text)})

        def feedback(text, conversation):
            given = {"submission_id": name, "conversation_id": conversation, "thumbs_up": True, "messages": talk(text)}
            return greedy.post("/feedback", json=given)

        # 44 kB as it is sent, and three times that as it would be stored.
        assert [one.status_code for one in (battle(greedy, "🙂" * 11_000), feedback("🙂" * 11_000, "1"))] == [413, 413]
        large = "x" * 100_000
        assert [one.status_code for one in (battle(greedy, large), feedback(large, "1"))] == [200, 200]
        refusals = [battle(greedy, large), feedback(large, "2")]
        assert [(one.status_code, "250,000 bytes a day" in one.text) for one in refusals] == [(429, True)] * 2
        assert 0 < int(refusals[0].headers["retry-after"]) <= 86400

        registry.keys.forget_old_rates()
        assert battle(greedy, large).status_code == 429
        assert battle(greedy, "What was refused did not count.").status_code == 200
        assert battle(server.client("other"), large).status_code == 200
    assert len(registry.database.rows(sa.select(tables.battles))) == 3
    assert registry.listing.record(name).thumbs_up == len(registry.feedback.latest(name)) == 1


def test_a_blend_that_is_refused_uses_none_of_the_days_storage(serve):
    server = serve(limits={"stored_bytes_per_day": 20_000})
    client, members = server.client("dev"), [server.model("http://127.0.0.1:9") for _ in range(2)]
    tried = (["none_v1", "none_v2"], members, members)
    statuses = [client.post("/models/submit_blend", json={"submissions": names}).status_code for names in tried]
    assert statuses == [404, 200, 429]
