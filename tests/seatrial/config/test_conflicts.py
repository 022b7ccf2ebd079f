import pytest

from seatrial.config.conflicts import conflicts
from seatrial.config.environment import load_environment
from seatrial.config.settings import Settings
from tests.support.site import Site
from tests.support.tools import ROOT

L4 = {"name": "L4", "memory_gib": 22, "compute_capability": 8.9, "price_per_hour": 1}


@pytest.mark.parametrize(
    ("settings", "keys"),
    [
        ({"arena": {"safety_floor": 0.5}, "scoring": {"enabled": False}}, ("arena.safety_floor", "scoring.enabled")),
        ({"arena": {"battle_budget": 10}}, ("arena.battle_budget", "arena.min_battles")),
        ({"scoring": {"judge_model": "big"}}, ("scoring.judge_model", "scoring.judge_url")),
        ({"cluster": {"image": "i"}}, ("cluster.image", "target")),
        ({"target": "kserve", "gpus": [L4], "cluster": {"image": "i", "gpu_quota": 0}}, ("gpus", "cluster.gpu_quota")),
        ({"target": "kserve", "cluster": {"image": "i", "max_replicas": 4}}, ("max_replicas", "Standard", "CPU use")),
    ],
)
def test_a_conflict_names_both_keys(settings, keys):
    [conflict] = conflicts(Settings.parse(settings))
    assert all(key in conflict for key in keys)


@pytest.mark.parametrize("name", ["local", "staging", "prod"])
def test_the_shipped_stacks_have_none(name):
    assert list(conflicts(load_environment(name, root=ROOT).settings)) == []


def test_a_command_warns_and_goes_on_and_doctor_fails(tmp_path):
    with Site(tmp_path, arena={"safety_floor": 0.5}) as site:
        assert "warning: in the settings of local, arena.safety_floor" in site.text("list")[1]
        [failed] = [check for check in site.run("doctor", code=1)["checks"] if not check["ok"]]
        assert "scoring.enabled" in failed["detail"]
