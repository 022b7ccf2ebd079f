from contextlib import ExitStack

import pytest

from tests.functions.web.console.visitor import Visitor
from tests.support.browser import web_app
from tests.support.site import Site


@pytest.fixture
def settings():
    """Parametrize it to change the site."""
    return {}


@pytest.fixture
def site(tmp_path, settings):
    with Site(tmp_path, **settings) as site:
        yield site


@pytest.fixture
def platform(site):
    with site.platform() as platform:
        yield platform


@pytest.fixture
def registry(platform):
    return platform.registry


@pytest.fixture
def url(platform):
    with web_app(platform) as url:
        yield url


@pytest.fixture
def visitor(url, registry):
    """Makes a visitor, signed in with a new key if given a name."""
    with ExitStack() as clients:

        def make(name=None, admin=False):
            client = clients.enter_context(Visitor(url))
            if name:
                client.key = registry.keys.create(name, admin=admin)
                landed = client.press(client.get("/sign-in"), "Sign in", key=client.key)
                assert (landed.status_code, landed.url.path) == (200, "/console/")
            return client

        yield make
