import json
import os
import subprocess
import sys
from pathlib import Path

import httpx
import pytest

from tests.support.browser import web_app
from tests.support.release import as_release
from tests.support.site import Site

# These grow with the clock for as long as a submission is deployed.
GROWING = ("gpu_hours", "cost")


def contains(new, old):
    """True when every value that the release reported is still there. New keys may stand beside them."""
    if isinstance(old, dict):
        return all(key in new and contains(new[key], value) for key, value in old.items())
    if isinstance(old, list):
        return len(new) == len(old) and all(map(contains, new, old))
    return new == (pytest.approx(old) if isinstance(old, float) else old)


def test_all_that_the_release_put_in_its_registry_is_still_there(tmp_path, database_url):
    with Site(tmp_path, variables={"SEATRIAL_DATABASE_URL": database_url}) as site:
        command = [sys.executable, "-P", Path(__file__).with_name("fill_registry.py")]
        variables = os.environ | site.variables | as_release()
        before = json.loads(subprocess.run(command, cwd=tmp_path, env=variables, stdout=-1, check=True).stdout)

        records = site.run("list")
        assert len(records) == len(before["records"]) == 6
        for new, old in zip(records, before["records"], strict=True):
            assert all(new[name] >= old[name] for name in GROWING)
            assert contains(new, {key: value for key, value in old.items() if key not in GROWING}), (new, old)
        assert contains(
            site.run("aliases"), [{"name": "default", "current": "org-winner_v1", "previous": "org-loser_v1"}]
        )

        with site.platform() as platform, web_app(platform) as url:

            def get(path, key="dev"):
                return httpx.get(url + path, headers={"authorization": f"Bearer {before['keys'][key]}"})

            for name, lines in before["logs"].items():
                assert contains(get(f"/models/{name}/logs").json(), lines)
                assert contains(get(f"/models/{name}/history").json(), before["history"][name])
            assert [each["text"] for each in get("/feedback/org-winner_v1").json()["feedback"].values()] == ["Good"]
            assert sum(hour["requests"] for hour in get("/models/org-winner_v1/usage").json()) == 1
            assert len(get("/preferences", "boss").text.splitlines()) == 28
            assert (get("/preferences").status_code, get("/models/", "revoked").status_code) == (403, 401)
            assert platform.registry.submissions.next_version("org/reserved") == 2
