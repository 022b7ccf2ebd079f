"""A scripted predictor whose stream goes on until the test ends it, or its caller hangs up."""

import json
import threading
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Dripping:
    url: str = ""
    bodies: list = field(default_factory=list)
    finish: threading.Event = field(default_factory=threading.Event)
    hung_up: threading.Event = field(default_factory=threading.Event)


@contextmanager
def dripping(deltas, last=None):
    """Sends `deltas`, then dots until `finish` is set, and then the event `last`: by default, the whole reply."""
    predictor = Dripping()
    whole = {part: "".join(delta.get(part, "") for delta in deltas) for part in ("content", "reasoning")}
    reply = {
        "model_input": "the prompt",
        "reward_input": None,
        "model_name": "cook-v1",
        "reasoning": whole["reasoning"],
    }
    last = {"reply": reply | {"model_output": whole["content"]}} if last is None else last

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            predictor.bodies.append(json.loads(self.rfile.read(int(self.headers["content-length"]))))
            self.send_response(200)
            self.send_header("content-type", "text/event-stream")
            self.end_headers()
            try:
                for delta in deltas:
                    self.send(delta)
                while not predictor.finish.wait(0.05):
                    self.send({"content": "."})
                self.send(last)
            except OSError:
                predictor.hung_up.set()

        def send(self, event):
            counts = {"input_tokens": 7, "output_tokens": 3}
            self.wfile.write(f"data: {json.dumps(counts | event)}\n\n".encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        predictor.url = f"http://127.0.0.1:{server.server_port}"
        try:
            yield predictor
        finally:
            predictor.finish.set()
            server.shutdown()
