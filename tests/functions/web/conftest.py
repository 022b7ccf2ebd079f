from contextlib import ExitStack
from dataclasses import dataclass

import httpx
import pytest

from functions.context import Platform
from tests.support.browser import web_app
from tests.support.http import LoopbackClient
from tests.support.records import add_record
from tests.support.site import Site


@dataclass
class Server:
    platform: Platform
    url: str
    clients: ExitStack

    @property
    def port(self):
        return httpx.URL(self.url).port

    def client(self, name=None, **key):
        """With a new key of that name, or with none."""
        made = self.platform.registry.keys.issue(name, **key) if name else None
        return self.clients.enter_context(LoopbackClient(self.url, made.key if made else None))

    def model(self, url, developer="dev"):
        """The id of a deployed record whose predictor is whatever answers at `url`."""
        entry = add_record(self.platform.registry, developer=developer)
        self.platform.registry.submissions.update(entry.id, url=url)
        return entry.id


@pytest.fixture
def serve(tmp_path):
    """Starts the web app in this process, with the given settings and variables."""
    with ExitStack() as stack:

        def start(variables=None, **settings):
            site = stack.enter_context(Site(tmp_path, variables=variables, **settings))
            platform = stack.enter_context(site.platform())
            return Server(platform, stack.enter_context(web_app(platform)), stack.enter_context(ExitStack()))

        yield start
