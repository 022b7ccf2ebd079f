"""Stands in for KServe's gateway: it ends TLS, and routes by the Host header."""

import http.client
import ssl
import threading
from contextlib import closing, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support.cluster.certificates import self_signed
from tests.support.cluster.kserve import host_of


@contextmanager
def gateway(folder, controller, kubelet):
    """Yields its URL and its certificate's text."""

    class Route(BaseHTTPRequestHandler):
        def forward(self):
            body = self.rfile.read(int(self.headers.get("content-length", 0)))
            service = self.headers["host"].removesuffix(host_of(""))
            if not controller.serves(service):
                self.send_error(404)
                return
            port = kubelet.port_of(service)
            if not port:
                self.send_error(503)
                return
            with closing(http.client.HTTPConnection("127.0.0.1", port)) as upstream:
                upstream.request(self.command, self.path, body, dict(self.headers))
                response = upstream.getresponse()
                self.send_response(response.status)
                self.send_header("content-type", response.getheader("content-type", "text/plain"))
                data = response.read()
            self.send_header("content-length", str(len(data)))
            self.end_headers()
            self.wfile.write(data)

        do_GET = do_POST = forward

        def log_message(self, *_):
            pass

    certificate, key = self_signed(folder, "gateway")
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    with ThreadingHTTPServer(("127.0.0.1", 0), Route) as server:
        server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"https://127.0.0.1:{server.server_port}", certificate.read_text()
        finally:
            server.shutdown()
