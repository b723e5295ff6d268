"""The `hf` backend: turns requests into sequences for the engine, and its readings into chunks."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

from ..chat.detokenizer import Detokenizer
from ..chat.format import TEMPLATE_KWARGS
from ..chat.response_format import json_schema_of
from ..chat.sampling import stream_reply
from ..chat.tool_use import offered_tools
from ..errors import ConfigError, require_extra
from ..options import options
from ..protocols import Capability, first_share
from ..types import ChoiceRequest, Chunk, Request, ScoreRequest, Scores, Spend
from .config import HFOptions
from .engine import Engine
from .sequences import ChainSeq, Reading, ScoreSeq


@options
class HF(HFOptions):
    """A local transformers model, on a CPU or a GPU."""

    @property
    def capabilities(self) -> set[Capability]:
        return set(Capability) - {Capability.STEPS, Capability.IMAGES, Capability.PRICE}

    def require_installed(self) -> None:
        require_extra("hf", "torch", "transformers", "psutil")

    @cached_property
    def engine(self) -> Engine:
        self.require_installed()
        return Engine(self)

    async def stream(self, request: Request) -> AsyncGenerator[Chunk, None]:
        if unknown := request.sampling.extra.keys() - {TEMPLATE_KWARGS}:
            raise ConfigError(f"the hf backend has no sampling.extra.{min(unknown)}")
        may_call = bool(offered_tools(request.tools, request.tool_choice)[0])
        sample = partial(self._sample, json_schema_of(request.response_format), may_call)
        request = replace(request, response_format=None)  # the prompt leaves the model free to think first
        async with aclosing(stream_reply(await self.engine.chat(), request, sample)) as chunks:
            async for chunk in chunks:
                yield chunk

    async def _sample(
        self, schema: Any, may_call: bool, request: Request, prompt: list[int], limit: int
    ) -> AsyncGenerator[Chunk, None]:
        seq, generated = ChainSeq(prompt, request, limit, (await self.engine.chat()).end_ids), 0
        if schema is not None:
            seq.constraint = await asyncio.to_thread(
                (await self.engine.constraints()).of, request, prompt, schema, may_call
            )
        async with aclosing(self.engine.run(seq)) as outputs:
            async for readings, finish_reason in outputs:
                chunk = _chunk(readings)
                generated += len(readings)
                chunk.finish_reason, chunk.spend = finish_reason, Spend(len(prompt), generated)
                yield chunk

    async def score(self, request: ScoreRequest) -> Chunk:
        chat = await self.engine.chat()
        ids, start = chat.continuation(request)
        readings = await self._read(
            ScoreSeq(ids, {at: (ids[at],) * 2 for at in range(start, len(ids))}, request.statistics)
        )
        chunk = Detokenizer(chat, ids[:start]).spell(_chunk(readings))
        chunk.spend = Spend(len(ids))
        return chunk

    async def choose(self, request: ChoiceRequest) -> Scores:
        ids, targets = (await self.engine.chat()).choices(request)
        readings = await self._read(ScoreSeq(ids, targets))
        return Scores([first_share(reading.logprob, reading.rival_logprob) for reading in readings], Spend(len(ids)))

    async def aclose(self) -> None:
        if engine := self.__dict__.pop("engine", None):
            await engine.aclose()

    async def _read(self, seq: ScoreSeq) -> list[Reading]:
        async with aclosing(self.engine.run(seq)) as outputs:
            return [reading async for readings, _ in outputs for reading in readings]


def _chunk(readings: list[Reading]) -> Chunk:
    return Chunk(
        token_ids=[reading.token for reading in readings],
        logprobs=[reading.logprob for reading in readings],
        confidences=[reading.confidence for reading in readings if reading.confidence is not None],
        certainties=[reading.certainty for reading in readings if reading.certainty is not None],
    )
