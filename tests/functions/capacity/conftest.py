from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from tests.support.pool import scripted_site


@pytest.fixture
def open_site(tmp_path):
    """Gives a function that makes the site, and opens it in this process."""
    with ExitStack() as stack:

        def open_with(variables=None, **settings):
            site = stack.enter_context(scripted_site(tmp_path, variables, **settings))
            return site, stack.enter_context(site.platform())

        yield open_with


@pytest.fixture
def threads():
    executor = ThreadPoolExecutor(32)
    yield executor
    executor.shutdown(wait=False, cancel_futures=True)
