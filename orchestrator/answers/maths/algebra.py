"""Symbolic equality, decided in processes that end at a limit of time and memory.

Math-Verify's own time limit works only on the main thread and cannot stop a huge power.
"""

import atexit
import json
import os
import threading
from contextlib import suppress
from typing import TypeVar
from weakref import WeakValueDictionary

from .arithmetic import evaluate
from .processes import Forker, Worker

K = TypeVar("K")
V = TypeVar("V")

_CACHE_SIZE = 8192
_MAX_WORKERS = 8


class NotCachedError(Exception):
    pass


class Algebra:
    """Each comparison has a worker to itself. An expression that exhausts one is never sent again."""

    def __init__(self) -> None:
        self._verdicts: dict[tuple[str, str], bool] = {}
        self._runaways: dict[str, None] = {}
        self._disown()

    def cached(self, gold: str, answer: str) -> bool | None:
        if (verdict := self._verdicts.get((gold, answer))) is not None:
            return verdict
        if gold in self._runaways or answer in self._runaways:
            return None
        raise NotCachedError

    def equal(self, gold: str, answer: str) -> bool | None:
        """None if either side has run out of time or memory."""
        with suppress(NotCachedError):
            return self.cached(gold, answer)
        # Comparisons of one expression take turns, so that only the first can pay for it.
        with self._lock:
            turn = self._turns.setdefault(_harder(gold, answer), threading.Lock())
        with turn:
            with suppress(NotCachedError):
                return self.cached(gold, answer)
            with self._places:
                reply = self._ask(gold, answer)
            if word := reply.lstrip("."):
                self._remember(self._verdicts, (gold, answer), word == "True")
                return word == "True"
            # A dot was written for each side that the worker got through alone.
            self._remember(self._runaways, (gold, answer, _harder(gold, answer))[len(reply)], None)
            return None

    def close(self) -> None:
        while self._idle:
            self._idle.pop().close()
        self._forker.close()

    def _disown(self) -> None:
        """A forked child must not share its parent's workers, nor a lock that was held."""
        self._lock = threading.Lock()
        self._turns = WeakValueDictionary[str, threading.Lock]()
        self._places = threading.Semaphore(_MAX_WORKERS)
        self._forker = Forker()
        self._idle: list[Worker] = []

    def _remember(self, cache: dict[K, V], key: K, value: V) -> None:
        with self._lock:
            if len(cache) >= _CACHE_SIZE:
                del cache[next(iter(cache))]
            cache[key] = value

    def _ask(self, gold: str, answer: str) -> str:
        worker = self._live_worker()
        reply = ""
        try:
            reply = worker.exchange(json.dumps([gold, answer]))
        finally:  # After Ctrl-C too: the unread reply would answer the next question.
            if reply.lstrip("."):
                self._idle.append(worker)
            else:
                worker.close()
        return reply

    def _live_worker(self) -> Worker:
        """One that was killed while idle must not get an answer blamed."""
        with suppress(IndexError):
            while not (worker := self._idle.pop()).exchange(""):
                worker.close()
            return worker
        return self._forker.new_worker()


def _harder(gold: str, answer: str) -> str:
    """The side that plain arithmetic cannot read, or else the longer."""
    return max(answer, gold, key=lambda side: (evaluate(side) is None, len(side)))


ALGEBRA = Algebra()
atexit.register(ALGEBRA.close)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=ALGEBRA._disown)
