"""Runs whatever is in flight, step by step. Book-keeping stays on the event loop; the model runs on its lane."""

import asyncio
import logging
from collections.abc import AsyncGenerator
from functools import cached_property, partial
from typing import TYPE_CHECKING

from ..chat.format import ChatFormat
from ..errors import BackendError, one_line
from ..once import Once
from .config import HFOptions
from .constraints import Constraints
from .scheduler import Scheduler
from .sequences import Output, Seq

if TYPE_CHECKING:
    from .runner import Runner

log = logging.getLogger("orchestrator")


class Engine:
    def __init__(self, config: HFOptions) -> None:
        self.config = config
        self._chat, self._model = Once[ChatFormat](), Once["Runner"]()
        self._constraints = Once[Constraints]()
        self._driver: asyncio.Task[None] | None = None
        self._runner: Runner

    async def chat(self) -> ChatFormat:
        return await self._chat.get(self._load_chat)

    async def constraints(self) -> Constraints:
        return await self._constraints.get(partial(Constraints, await self.chat()))

    async def run(self, seq: Seq) -> AsyncGenerator[Output, None]:
        """Yield the sequence's output as it comes. Closing this frees its share of the batch and the cache."""
        self._runner = await self._model.get(self._load_runner)
        self.scheduler.seqs.append(seq)
        if self._driver is None or self._driver.done():
            self._driver = asyncio.create_task(self._drive())
        try:
            while not (seq.is_finished and seq.outputs.empty()):
                output = await seq.outputs.get()
                if isinstance(output, Exception):
                    raise output
                yield output
        finally:
            seq.is_finished = True

    @cached_property
    def scheduler(self) -> Scheduler:
        return Scheduler(self._runner.limits)

    async def aclose(self) -> None:
        if self._driver:
            self._abort(BackendError(f"{self.config.model} was closed"))
            await self._driver

    async def _drive(self) -> None:
        try:
            while step := self.scheduler.next_step():
                results = await self._runner.lane.run(self._runner.read, step)
                for seq, readings in results.items():
                    if not seq.is_finished:
                        seq.take(readings)
        except Exception as error:
            self._abort(BackendError(f"{self.config.model} failed: {one_line(error)}"), error)

    def _abort(self, error: Exception, cause: Exception | None = None) -> None:
        """Fail every sequence and forget the cache, which a broken step may have left half written."""
        error.__cause__ = cause
        for seq in self.scheduler.seqs:
            seq.fail(error)
        del self.scheduler

    def _load_chat(self) -> ChatFormat:
        log.info("Loading %s", self.config.model)
        return ChatFormat.of(self.config)

    def _load_runner(self) -> "Runner":
        from .loading import load_runner

        return load_runner(self.config)
