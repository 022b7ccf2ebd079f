import subprocess

import yaml

from infra.engine import pulumi_cli
from tests.support.tools import ROOT, tool

WORKFLOWS = sorted((ROOT / ".github/workflows").glob("*.yml"))


def test_actionlint_passes():
    subprocess.run([tool("actionlint"), *WORKFLOWS], cwd=ROOT, check=True)


def test_zizmor_passes():
    subprocess.run([tool("zizmor"), "--offline", ".github"], cwd=ROOT, check=True)


def test_the_foundation_workflow_pins_the_engine_that_the_code_does():
    assert f"pulumi-version: {pulumi_cli.VERSION}\n" in (ROOT / ".github/workflows/foundation.yml").read_text()


def workflows():
    return {path.stem: yaml.load(path.read_text(), yaml.BaseLoader) for path in WORKFLOWS}


def test_nothing_that_a_pull_request_starts_gets_a_role_or_a_secret():
    started = [str(each["jobs"]) for each in workflows().values() if "pull_request" in str(each["on"])]
    assert started
    assert not [word for jobs in started for word in ("id-token", "secrets.", "'environment'") if word in jobs]


def test_no_workflow_can_cancel_a_waiting_run_of_another():
    groups = [each["concurrency"]["group"] for each in workflows().values() if "concurrency" in each]
    prefixes = [group.partition("$")[0] for group in groups]
    assert len(set(prefixes)) == len(prefixes)


def test_the_tests_run_on_an_image_that_has_conda():
    assert workflows()["test"]["jobs"]["test"]["runs-on"] == "ubuntu-24.04"
