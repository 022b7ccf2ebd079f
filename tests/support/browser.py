"""Real Chromium, and the web app on a thread for it to visit."""

import threading
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from functions.web.serve import address, listen, web_server
from tests.support.tools import tool

NO_NETWORK_OF_ITS_OWN = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--no-first-run",
]


@contextmanager
def chromium():
    program = tool("chromium")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=NO_NETWORK_OF_ITS_OWN)
        try:
            yield browser
        finally:
            browser.close()


@contextmanager
def clean_page(browser, url, **options):
    """A page in a profile of its own. It must end with no console error, and no request to another host."""
    faults = []
    with browser.new_context(base_url=url, **options) as context:
        context.set_default_timeout(120_000)
        page = context.new_page()
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("request", lambda request: request.url.startswith(f"{url}/") or faults.append(request.url))
        yield page
    assert not faults, faults


@contextmanager
def web_app(platform):
    """Gives its URL. Unlike `seatrial serve` it never sweeps, so records that have no service stay as they are."""
    with listen("127.0.0.1", 0) as listener:
        server = web_server(platform)
        thread = threading.Thread(target=server.run, args=([listener],))
        url = address(listener)
        thread.start()
        try:
            yield url
        finally:
            server.should_exit = True
            thread.join()
