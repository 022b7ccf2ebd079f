"""The hostile callers. Each sends its request again as soon as it is answered, up to a count and a deadline."""

import asyncio
import itertools
import os
import re
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from benchmarks.load.shapes import packed, shapes

MAX_REQUESTS = 2000
"""For each connection."""


class Kind(NamedTuple):
    connections: int
    request: Callable[[int], bytes]


def kinds(keys: dict[str, str], held_model: str) -> dict[str, Kind]:
    def always(request: bytes) -> Callable[[int], bytes]:
        return lambda _: request

    def feedback(number: int) -> bytes:
        messages = [{"sender": "user", "message": "x" * (100_000 if number % 2 else 1_000_000)}]
        given = {"submission_id": held_model, "conversation_id": str(number), "thumbs_up": True, "messages": messages}
        return _request("POST", "/feedback", keys["stuffer"], packed(given))

    lists = [_request("POST", shape.path, keys["lists"], shape.body) for shape in list(shapes().values())[:4]]
    hog, plan = keys["hog"], packed({"model_repo": "org/model"})
    return {
        "Long lists": Kind(4, lambda number: lists[number % len(lists)]),
        "Chats held open": Kind(200, always(_request("POST", f"/models/{held_model}/chat", hog, b"{}"))),
        "Stress checks that hang": Kind(10, always(_request("POST", f"/models/{held_model}/stress", hog))),
        "Plans on a Hub that hangs": Kind(40, always(_request("POST", "/models/plan", keys["planner"], plan))),
        "Bodies that stop": Kind(200, always(_request("POST", "/webhooks/status", "", b" " * 10**6)[:100_000])),
        "Wrong keys": Kind(20, lambda number: _request("GET", "/models/", f"st_wrong_{number}")),
        "Leaderboards": Kind(8, always(_request("GET", "/leaderboard", ""))),
        "Large feedback": Kind(2, feedback),
    }


def run(port: int, keys: dict[str, str], held_model: str, seconds: float, stop: Path) -> dict[str, Counter[str]]:
    """For each kind, how it was answered. They end when `stop` exists, or after `seconds`."""
    os.nice(19)  # Real ones would run on other machines, and take none of the server's cores.
    chosen = kinds(keys, held_model)
    answers = {name: Counter[str]() for name in chosen}

    async def all_at_once() -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds) as deadline, asyncio.TaskGroup() as group:
                for name, kind in chosen.items():
                    numbers = itertools.count()
                    for _ in range(kind.connections):
                        group.create_task(_keep_asking(port, kind, numbers, answers[name]))
                while not stop.exists():
                    await asyncio.sleep(0.5)
                deadline.reschedule(0)

    asyncio.run(all_at_once())
    return answers


async def _keep_asking(port: int, kind: Kind, numbers: "itertools.count[int]", answers: Counter[str]) -> None:
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    try:
        for _ in range(MAX_REQUESTS):
            try:
                writer.write(kind.request(next(numbers)))
                answers[await _status(reader)] += 1
            except (ConnectionError, asyncio.IncompleteReadError):
                answers["dropped"] += 1
                writer.close()
                reader, writer = await asyncio.open_connection("127.0.0.1", port)
    except asyncio.CancelledError:
        answers["open at the end"] += 1
        raise
    finally:
        writer.close()


async def _status(reader: asyncio.StreamReader) -> str:
    head = await reader.readuntil(b"\r\n\r\n")
    if length := re.search(rb"content-length: (\d+)", head):
        await reader.readexactly(int(length[1]))
    else:
        while size := int(await reader.readuntil(b"\r\n"), 16):
            await reader.readexactly(size + 2)
        await reader.readexactly(2)
    return head[9:12].decode()


def _request(method: str, path: str, key: str, body: bytes = b"") -> bytes:
    head = f"{method} {path} HTTP/1.1\r\nhost: x\r\ncontent-type: application/json\r\ncontent-length: {len(body)}\r\n"
    return (head + (f"authorization: Bearer {key}\r\n\r\n" if key else "\r\n")).encode() + body
