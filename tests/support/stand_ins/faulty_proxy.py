"""A loopback proxy in front of an S3 server, which fails the requests that it is told to.

with faulty_proxy(minio) as proxy:                      # use proxy.url as the endpoint
    proxy.fail(403, "QuotaExceeded", on="partNumber=2")  # `on` is a regex, searched in "METHOD /path?query"
    proxy.fail(503, "SlowDown", on="^PUT", times=2)
    proxy.fail("drop", on="^GET")                       # or "hang", or "lose": done, but the answer is dropped
    proxy.fail(lambda: ..., on="copy$")                 # runs first, and the request then goes through
    proxy.requests                                      # each as `on` sees it; a server-side copy ends in " copy"
"""

import http.client
import re
import threading
from contextlib import closing, contextmanager, suppress
from http.server import BaseHTTPRequestHandler

from tests.support.stand_ins.hub import serving


class Proxy:
    def __init__(self, upstream):
        self.url, self.upstream, self.requests = None, upstream.removeprefix("http://"), []
        self.closing = threading.Event()
        self._faults, self._lock = [], threading.Lock()

    def fail(self, kind, code="InternalError", *, on="", times=float("inf")):
        self._faults.append({"kind": kind, "code": code, "on": on, "times": times})

    def heal(self):
        self._faults.clear()

    def count(self, pattern):
        return sum(bool(re.search(pattern, request)) for request in self.requests)

    def _fault(self, request):
        with self._lock:
            self.requests.append(request)
            for fault in self._faults:
                if fault["times"] and re.search(fault["on"], request):
                    fault["times"] -= 1
                    return fault["kind"], fault["code"]
        return None, None


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def handle(self):
        with suppress(ConnectionError):
            super().handle()

    def _relay(self):
        proxy = self.server.proxy
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        kind, code = proxy._fault(f"{self.command} {self.path}" + " copy" * ("x-amz-copy-source" in self.headers))
        if isinstance(kind, int):
            return self._answer(kind, {}, f"<Error><Code>{code}</Code><Message>Injected</Message></Error>".encode())
        if callable(kind):
            kind()
        if kind == "hang":
            proxy.closing.wait()
        if kind not in ("drop", "hang"):
            # The Host header goes on unchanged, since it is signed.
            with closing(http.client.HTTPConnection(proxy.upstream, timeout=60)) as upstream:
                upstream.request(self.command, self.path, body, dict(self.headers))
                answer = upstream.getresponse()
                data = answer.read()
            if kind != "lose":
                return self._answer(answer.status, dict(answer.getheaders()), data)
        self.close_connection = True
        return None

    do_GET = do_PUT = do_POST = do_DELETE = do_HEAD = _relay

    def _answer(self, status, headers, body):
        self.send_response_only(status)
        for name, value in {"Content-Length": str(len(body)), **headers}.items():
            if name.lower() not in ("transfer-encoding", "connection"):
                self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)


@contextmanager
def faulty_proxy(upstream):
    proxy = Proxy(upstream)
    with serving(_Handler, proxy=proxy) as proxy.url:
        try:
            yield proxy
        finally:
            proxy.closing.set()
