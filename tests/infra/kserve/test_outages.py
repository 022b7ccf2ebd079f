"""The cluster's API server, or the store, goes away in the middle of a deploy.

By default it is back as soon as the deploy has had to wait once. SEATRIAL_TEST_OUTAGE_SECONDS=60 keeps it away for that
long, and cuts the link at more points.
"""

import json
import os
import subprocess
import time
from urllib.parse import urlsplit

import pytest

from tests.support.cluster.control_plane import ENVIRONMENT
from tests.support.stand_ins.relay import relay

SECONDS = float(os.environ.get("SEATRIAL_TEST_OUTAGE_SECONDS", 0))
CUTS = [("cluster", "Waiting for")]
if SECONDS:
    CUTS += [
        ("store", "Pulumi created StoredFiles"),
        ("cluster", "Pulumi created StoredFiles"),
        ("store", "Waiting for"),
    ]


@pytest.mark.parametrize(("part", "line"), CUTS)
def test_the_submission_ends_deployed_and_is_quantized_once(site, tiny_model, monkeypatch, part, line):
    with relay(site.cluster.port) as cluster, relay(urlsplit(site.minio).port) as store:
        monkeypatch.setenv("KUBECONFIG", site.cluster.kubeconfig("functions", f"https://127.0.0.1:{cluster.port}"))
        stores = {f"{name}_url": site.buckets[name].url for name in ("models", "rewards")}
        site.configure(storage=stores | {"endpoint_url": f"http://127.0.0.1:{store.port}", "region": "us-east-1"})
        link = {"cluster": cluster, "store": store}[part]

        command = ["seatrial", "submit", tiny_model, "-p", "max_output_tokens=4", "--env", ENVIRONMENT, "--json"]
        with subprocess.Popen(command, cwd=site.root, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as run:
            assert any(line in said for said in run.stderr)
            link.mode = "gone"
            if SECONDS:
                time.sleep(SECONDS)
            else:
                assert any("Trying again in" in said for said in run.stderr)
            link.mode = "pass"
            record = json.loads(run.communicate()[0])

        name = record["submission_id"]
        log = "\n".join(f"{each['timestamp']} {each['entry']}" for each in site.seatrial("logs", name))
        print(log)
        assert (record["status"], log.count("Stage Quantize started")) == ("deployed", 1)
        assert site.seatrial("teardown", name)["status"] == "torndown"
        assert site.traces(record["service_name"]) == []
