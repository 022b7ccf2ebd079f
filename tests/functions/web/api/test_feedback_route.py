from datetime import datetime


def test_feedback_has_the_shape_that_the_predecessors_client_reads(serve):
    server = serve()
    name = server.model("http://127.0.0.1:9")
    messages = [{"sender": "user", "message": "Hello"}, {"sender": "Cook", "message": "Fish again"}]
    for author, conversation in (("ada_lovelace", "1"), ("ada_lovelace", "2"), ("bob", "1")):
        given = {"submission_id": name, "conversation_id": conversation, "thumbs_up": True, "messages": messages}
        server.client(author).post("/feedback", json=given).raise_for_status()

    answer = server.client("dev").get(f"/feedback/{name}")
    comments = answer.json()["feedback"]
    bob, ada, ada_again = (key.split("_")[3] for key in comments)
    assert bob != ada == ada_again
    assert "lovelace" not in answer.text
    for comment in comments.values():
        first, second = (datetime.fromisoformat(message["sent_date"]) for message in comment["messages"])
        assert first < second
        read = [(message["sender"]["name"], message["content"], message["deleted"]) for message in comment["messages"]]
        assert read == [("user", "Hello", False), ("Cook", "Fish again", False)]
        assert (comment["model_name"], comment["public"], comment["text"]) == (name, False, "")
