"""A link to a loopback server that a test can cut."""

import select
import socket
import socketserver
import threading
from contextlib import contextmanager, suppress


@contextmanager
def relay(port):
    """A TCP relay whose `mode` is "pass", "hang" or "gone". It counts the `round_trips` that its clients begin."""

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            answered = True
            with suppress(OSError), socket.create_connection(("127.0.0.1", port)) as upstream:
                while self.server.mode != "gone":
                    for source in select.select([self.request, upstream], [], [], 0.05)[0]:
                        if not (data := source.recv(65536)):
                            return
                        if source is self.request and answered:
                            self.server.round_trips += 1
                        answered = source is upstream
                        if self.server.mode == "pass":
                            (upstream if source is self.request else self.request).sendall(data)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        server.mode, server.port, server.round_trips = "pass", server.server_address[1], 0
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield server
        finally:
            server.mode = "gone"
            server.shutdown()
