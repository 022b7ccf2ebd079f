import json

import httpx
import pytest
from httpx_sse import connect_sse

from tests.support.browser import web_app
from tests.support.release import as_release
from tests.support.site import Site


def answers_through_todays_gateway(site, name):
    asked = {"model": name, "seed": 1, "max_tokens": 4096, "top_k": -1, "repetition_penalty": 1}
    chat = asked | {"messages": [{"role": "developer", "content": "A cook."}, {"role": "user", "content": "Hello"}]}
    with site.platform() as platform, web_app(platform) as url:
        headers = {"authorization": f"Bearer {platform.registry.keys.create('root', admin=True)}"}
        with httpx.Client(base_url=f"{url}/v1", headers=headers, timeout=120) as client:
            (whole,) = client.post("/chat/completions", json=chat).json()["choices"]
            with connect_sse(client, "POST", "/chat/completions", json=chat | {"stream": True}) as events:
                *chunks, done = events.iter_sse()
            completion = client.post("/completions", json=asked | {"prompt": "Once"}).json()
    streamed = "".join(chunk.json()["choices"][0]["delta"].get("content", "") for chunk in chunks)
    assert (streamed, done.data) == (whole["message"]["content"], "[DONE]")
    assert streamed
    assert (completion["model"], completion["usage"]["prompt_tokens"]) == (name, 4)


@pytest.mark.parametrize("driver", ["pulumi", "direct"])
def test_a_service_that_the_release_deployed_answers_and_is_torn_down(tmp_path, tiny_model, tiny_reward, driver):
    with Site(tmp_path, driver=driver) as site:
        old = site.submit(tiny_model, "--reward-repo", tiny_reward, **as_release())
        name, service = old["submission_id"], old["service_name"]
        assert (old["status"], old["driver"]) == ("deployed", driver)

        assert site.run("sweep")["actions"] == []
        assert len(site.run("chat", name, "Hello")["candidates"]) == 2
        assert site.run("show", name)["url"] == old["url"]
        if driver == "direct":
            answers_through_todays_gateway(site, name)
            assert site.run("sleep", name)["asleep"]
            assert not [trace for trace in site.traces(service) if trace.startswith("process")]
            assert len(site.run("chat", name, "Hello")["candidates"]) == 2
        if driver == "pulumi":
            # Today's predictor must verify the release's manifests, and today's program must take up its state.
            assert site.run("deactivate", name)["status"] == "inactive"
            assert site.run("redeploy", name)["status"] == "deployed"

        assert site.run("teardown", name)["status"] == "torndown"
        assert site.traces(service) == []
        assert ("Pulumi deleted StoredFiles" in site.log(name)) == (driver == "pulumi")


def test_files_that_the_release_quantized_are_verified_and_taken_as_they_are(tmp_path, tiny_model):
    with Site(tmp_path) as site:
        site.run("quantize", tiny_model, tmp_path / "prepared", "--scheme", "int8", **as_release())
        assert json.loads((tmp_path / "prepared/seatrial-manifest.json").read_text())["format"] == 1
        weights = tmp_path / "prepared/model.safetensors"
        original = weights.read_bytes()

        record = site.submit(tmp_path / "prepared", "--no-deploy")
        assert (site.home / "local/models" / record["service_name"] / weights.name).read_bytes() == original

        weights.write_bytes(original[:-1] + bytes([original[-1] ^ 1]))
        assert "digest" in site.submit(tmp_path / "prepared", "--no-deploy", code=1)["error"]
