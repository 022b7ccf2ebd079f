"""Work in parallel, results in order, memory bounded."""

import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Sequence
from concurrent.futures import FIRST_EXCEPTION, Future, ThreadPoolExecutor, wait
from typing import TypeVar

A = TypeVar("A")
B = TypeVar("B")


class Stopped(Exception):
    """This work ended early because other work, which it runs together with, has failed."""


def in_order(step: Callable[[A], B], items: Iterable[A], threads: int, ahead: int) -> Generator[B, None, None]:
    """Like `map`, on threads, and never more than `ahead` items in front of the consumer."""
    running: deque[Future[B]] = deque()
    pool = ThreadPoolExecutor(threads)
    try:
        for item in items:
            running.append(pool.submit(step, item))
            while running and (len(running) >= ahead or running[0].done()):
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def run_together(steps: Sequence[Callable[[], B]], threads: int, stop: threading.Event) -> list[B]:
    """Gives every result, in order. A failure or Ctrl-C sets `stop`, and is raised once every step has ended.

    A step watches `stop`, and raises `Stopped` when it is set.
    """
    with ThreadPoolExecutor(threads) as pool:
        try:
            running = [pool.submit(step) for step in steps]
            ended, _ = wait(running, return_when=FIRST_EXCEPTION)
        except BaseException:
            stop.set()
            raise
        if any(future.exception() for future in ended):
            stop.set()
    failures = [failure for future in (*ended, *running) if (failure := future.exception())]
    if failures:
        raise next((failure for failure in failures if not isinstance(failure, Stopped)), failures[0])
    return [future.result() for future in running]
