import pytest

from tests.support.cluster.site import SECRET_KEY, open_site


@pytest.fixture(scope="package")
def shared_site(tmp_path_factory, minio):
    with open_site(tmp_path_factory.mktemp("site"), minio) as site:
        site.functions = site.keys_under("functions") | {"KUBECONFIG": site.cluster.kubeconfig("functions")}
        yield site


@pytest.fixture
def site(shared_site, monkeypatch):
    """The test runs with the functions' rights, and no more."""
    for name, value in (shared_site.functions | {"SEATRIAL_SECRET_KEY": SECRET_KEY}).items():
        monkeypatch.setenv(name, value)
    shared_site.configure()
    shared_site.kubelet.reset()
    shared_site.controller.reset()
    return shared_site
