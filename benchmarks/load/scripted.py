"""Stands in for a predictor, the Hub and a webhook's receiver, so that the load falls on the server alone."""

import asyncio
import json
import os
import re
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

REPLY_SECONDS = 0.02
LIFETIME_SECONDS = 600
_REPLY = {"model_input": "", "reward_input": None, "model_output": "Hello", "model_name": "scripted"}


def start(behaviour: str, variables: dict[str, str]) -> tuple[subprocess.Popen[bytes], str]:
    """`answer` replies after 20 ms, `hold` never replies to a POST, `hang` never answers, and `drip` is endless."""
    with socket.create_server(("127.0.0.1", 0), backlog=1024) as listener:
        command = [sys.executable, "-P", str(Path(__file__)), behaviour, str(listener.fileno())]
        process = subprocess.Popen(command, env=os.environ | variables, pass_fds=[listener.fileno()])
        return process, f"http://127.0.0.1:{listener.getsockname()[1]}"


async def _serve(behaviour: str, listener: socket.socket) -> None:
    async def talk(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(ConnectionError, asyncio.IncompleteReadError):
            while head := await reader.readuntil(b"\r\n\r\n"):
                length = re.search(rb"(?i)content-length: (\d+)", head)
                await reader.readexactly(int(length[1]) if length else 0)
                if behaviour == "hang" or (behaviour == "hold" and head.startswith(b"POST")):
                    await reader.read()
                    break
                if behaviour == "drip":
                    writer.write(b"HTTP/1.1 200 OK\r\nx-slow: ")
                    while True:
                        writer.write(b"z")
                        await writer.drain()
                        await asyncio.sleep(1)
                await asyncio.sleep(REPLY_SECONDS)
                body = json.dumps(_REPLY).encode()
                writer.write(b"HTTP/1.1 200 OK\r\ncontent-type: application/json\r\n" + _sized(body))
        writer.close()

    await asyncio.start_server(talk, sock=listener)
    await asyncio.sleep(LIFETIME_SECONDS)


def _sized(body: bytes) -> bytes:
    return b"content-length: %d\r\n\r\n%s" % (len(body), body)


if __name__ == "__main__":
    asyncio.run(_serve(sys.argv[1], socket.socket(fileno=int(sys.argv[2]))))
