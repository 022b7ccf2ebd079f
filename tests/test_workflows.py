import subprocess

from infra.engine import pulumi_cli
from tests.support.tools import ROOT, tool

WORKFLOWS = sorted((ROOT / ".github/workflows").glob("*.yml"))


def test_actionlint_passes():
    subprocess.run([tool("actionlint"), *WORKFLOWS], cwd=ROOT, check=True)


def test_zizmor_passes():
    subprocess.run([tool("zizmor"), "--offline", ".github"], cwd=ROOT, check=True)


def test_the_foundation_workflow_pins_the_engine_that_the_code_does():
    assert f"pulumi-version: {pulumi_cli.VERSION}\n" in (ROOT / ".github/workflows/foundation.yml").read_text()
