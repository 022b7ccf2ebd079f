"""Malformed bodies just under the size limit, and the server's CPU time for each, beside the first release's."""

import argparse
import json
import re
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import httpx
import psutil

from benchmarks.processes import machine
from tests.support.release import as_release
from tests.support.site import Site

SIZE = 2**20 - 100
JSON, FORM = "application/json", "application/x-www-form-urlencoded"
CHAT, OPENAI = "/models/none/chat", "/v1/chat/completions"
PASTED = b"csrf=CSRF&do=fill&pasted=model_repo: "


class Shape(NamedTuple):
    path: str
    body: bytes
    content_type: str = JSON
    chunk: int | None = None


def packed(value: object) -> bytes:
    return json.dumps(value, separators=(",", ":")).encode()


def shapes() -> dict[str, Shape]:
    turn, part = {"role": "user", "content": "hi"}, {"type": "text", "text": "a"}
    parts = [turn | {"content": [part] * 13_000 + [0]}]
    return {
        "250,000 empty objects in `chat_history`": Shape(CHAT, packed({"chat_history": [{}] * 250_000})),
        "330,000 zeros in `messages`": Shape(OPENAI, packed({"model": "none", "messages": [0] * 330_000})),
        "65,000 empty objects, under the limit on parts": Shape(CHAT, packed({"chat_history": [{}] * 65_000})),
        "9,999 good messages and a bad one": Shape(OPENAI, packed({"model": "none", "messages": [turn] * 9999 + [0]})),
        "13,000 good parts of a message and a bad one": Shape(OPENAI, packed({"model": "none", "messages": parts})),
        "199,000 token ids and a bad one": Shape("/v1/completions", packed({"prompt": [1] * 199_000 + [None]})),
        "199,000 numbers as a template's arguments": Shape(
            OPENAI, packed({"chat_template_kwargs": {"a": [1.5] * 199_000}})
        ),
        "60,000 stop words and a bad one": Shape(OPENAI, packed({"stop": ["a"] * 60_000 + [None]})),
        "60,000 unknown keys": Shape("/models/plan", packed(dict.fromkeys(map(str, range(60_000)), 0))),
        "Lists nested 60,000 deep": Shape(CHAT, b"[" * 60_000),
        "240 numbers of 4,300 digits": Shape(CHAT, b'{"memory":[' + b",".join([b"9" * 4300] * 240) + b"]}"),
        "A string of escapes": Shape(CHAT, b'{"bot_name":"' + b'\\"' * (SIZE // 2) + b'"}'),
        "A megabyte in chunks of 8 bytes": Shape(CHAT, b" " * SIZE, chunk=8),
        "A form of separators": Shape("/console/chat", b"&" * SIZE, FORM),
        "A form of 149,000 broken escapes": Shape("/console/chat", b"a=" + b"%" * 149_000, FORM),
        "A form whose history is 450,000 zeros": Shape(
            "/console/chat", b"csrf=CSRF&history=[" + b"0," * 450_000 + b"0]", FORM
        ),
        "Pasted YAML of 49,000 items": Shape("/console/submit", PASTED + b"[" + b"0," * 49_000, FORM),
        "Pasted YAML of 49,000 words": Shape("/console/submit", PASTED + b"a " * 49_000, FORM),
        "Pasted YAML of 99,000 brackets": Shape("/console/submit", PASTED + b"[" * 99_000, FORM),
        "A multipart form of near boundaries": Shape(
            "/console/chat",
            b'--boundary\r\ncontent-disposition: form-data; name="a"\r\n\r\n' + b"\r\n--boundary." * 9900,
            "multipart/form-data; boundary=boundary",
        ),
    }


def costs(chosen: dict[str, Shape], rounds: int, variables: dict[str, str]) -> Iterator[tuple[str, float]]:
    """The status and the CPU seconds of each."""
    with tempfile.TemporaryDirectory() as folder, Site(Path(folder), variables=variables) as site:
        key = site.run("keys", "create", "dev")["key"]
        with site.serving() as links, httpx.Client(base_url=links["url"], timeout=120) as client:
            (server,) = site.processes()
            page = client.get(links["sign_in"], follow_redirects=True).text
            csrf = re.findall(r'name="csrf" value="([^"]+)"', page)[0].encode()
            client.headers["authorization"] = f"Bearer {key}"
            for path in {shape.path for shape in chosen.values()}:
                client.post(path, json={})  # A route builds its validators at its first request.
            for shape in chosen.values():
                before = _cpu_seconds(server)
                statuses = {_send(client, shape, csrf) for _ in range(rounds)}
                time.sleep(0.2)
                yield "/".join(statuses), (_cpu_seconds(server) - before) / rounds


def _send(client: httpx.Client, shape: Shape, csrf: bytes) -> str:
    body, chunk = shape.body.replace(b"CSRF", csrf), shape.chunk
    content = (body[start : start + chunk] for start in range(0, len(body), chunk)) if chunk else body
    try:
        return str(client.post(shape.path, content=content, headers={"content-type": shape.content_type}).status_code)
    except httpx.TransportError:
        return "dropped"


def _cpu_seconds(process: psutil.Process) -> float:
    times = process.cpu_times()
    return times.user + times.system


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--released", type=int, default=2, help="How many of the shapes to send to the first release.")
    options, all_shapes = parser.parse_args(), shapes()
    print(machine())
    first = dict(list(all_shapes.items())[: options.released])
    released = dict(zip(first, costs(first, 1, as_release()), strict=True)) if first else {}
    print("| body | answer | CPU, s | first release, s |\n|---|---|--:|--:|")
    for name, (status, seconds) in zip(all_shapes, costs(all_shapes, options.rounds, {}), strict=True):
        before = f"{released[name][1]:.1f}" if name in released else ""
        print(f"| {name} | {status} | {seconds:.3f} | {before} |", flush=True)


if __name__ == "__main__":
    main()
