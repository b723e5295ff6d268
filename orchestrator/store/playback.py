"""Streams one problem's stored chains in step, a token for a token, as a server would have written them.

Pruning and budgets then cut them where they would cut live ones, so a warm store does not change a run's usage.
"""

import asyncio
from collections.abc import AsyncGenerator, Iterator
from contextlib import contextmanager

from ..backends import Chunk, Steering

_STRIDE = 16  # tokens in a turn; later an eighth of those already out, to keep long chains cheap
_REACTION = 10  # passes of the event loop within which a finished chain or score has had its effect on the plan


class Playback:
    def __init__(self) -> None:
        self._lengths: set[int] = set()  # a turn ends wherever a chain does
        self._calls = self._calm = 0
        self._idle = asyncio.Event()
        self._idle.set()
        self._turn: asyncio.Event | None = None
        self._timer: asyncio.Task[None] | None = None

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Stored chains wait for look-ups and scores, which take no time beside that of writing a chain."""
        self._calls += 1
        self._idle.clear()
        try:
            yield
        finally:
            self._calls, self._calm = self._calls - 1, 0
            if not self._calls:
                self._idle.set()

    async def play(self, chain: Chunk, steering: Steering) -> AsyncGenerator[Chunk, None]:
        start, total, length = 0, 0.0, chain.num_tokens
        if steering.best_first:
            self._lengths.add(length)
        while True:
            await self.next_turn()
            if total < steering.floor:
                yield Chunk(finish_reason="pruned")
                return
            end = min(start + max(_STRIDE, start // 8), length, *(n for n in self._lengths if n > start))
            for count, logprob in enumerate(chain.logprobs[start:end], start + 1):
                if logprob < 0 and (total := total + logprob) < steering.floor:
                    end = count
                    break
            if end == length:
                self._calm = 0
                yield chain.part(start, end)
                return
            yield chain.part(start, end)
            start = end

    async def next_turn(self) -> None:
        if self._turn is None:
            self._turn = asyncio.Event()
            self._timer = asyncio.create_task(self._begin_when_calm(self._turn))
        await self._turn.wait()

    async def _begin_when_calm(self, turn: asyncio.Event) -> None:
        while self._calls or self._calm < _REACTION:
            await self._idle.wait()
            await asyncio.sleep(0)
            self._calm += 1
        self._turn = None
        turn.set()
