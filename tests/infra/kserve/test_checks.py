from pathlib import Path

from functions.operating.doctor import examine
from tests.support.cluster.site import L4
from tests.support.tools import free_port


def by_name(environment):
    return {check.name: check for check in examine(environment)}


def test_the_functions_own_rights_pass_and_what_they_cannot_see_is_said(site):
    checks = by_name(site.configure({"mode": "Knative"}, gpus=[L4]))
    assert [check for check in checks.values() if not check.ok] == []
    assert checks["gpu nodes"].detail.startswith("Not checked")
    assert "kubernetes.podspec-nodeselector" in checks["knative"].detail
    assert not [key for _, key in site.stored() if "doctor" in key]


def test_an_administrator_learns_of_gpu_nodes_and_knative(site, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", site.cluster.kubeconfig("admin"))
    assert by_name(site.configure(gpus=[L4]))["gpu nodes"].detail == "1 x L4"
    checks = by_name(site.configure({"mode": "Knative"}, gpus=[L4 | {"node_selector": {"gpu": "other"}}]))
    assert [name for name, check in checks.items() if not check.ok] == ["gpu nodes", "knative"]


def test_missing_permissions_are_listed(site, monkeypatch):
    monkeypatch.setenv("SEATRIAL_KUBECONFIG", Path(site.cluster.kubeconfig("stranger")).read_text())
    check = by_name(site.configure())["permissions"]
    assert not check.ok
    assert "create inferenceservices" in check.detail
    assert "pulumi up -s staging" in check.fix


def test_an_unreachable_cluster_is_one_failure(site, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", site.cluster.kubeconfig("admin", f"https://127.0.0.1:{free_port()}"))
    assert [name for name, check in by_name(site.configure()).items() if not check.ok] == ["cluster"]
