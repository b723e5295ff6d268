"""A chain from an engine that reads and writes token ids: the prompt is rendered, and the reply spelled, here."""

from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from functools import partial

from ..types import Chunk, Request
from .detokenizer import Detokenizer
from .format import ChatFormat
from .tool_use import stream_with_tools

Sample = Callable[[Request, list[int], int], AsyncGenerator[Chunk, None]]
"""Samples at most so many tokens after the ids. Its chunks have `token_ids`, and no text."""


def stream_reply(chat: ChatFormat, request: Request, sample: Sample) -> AsyncGenerator[Chunk, None]:
    return stream_with_tools(chat, request, partial(_spelled, chat, sample))


async def _spelled(chat: ChatFormat, sample: Sample, request: Request) -> AsyncGenerator[Chunk, None]:
    ids, opening = chat.prompt(request)
    if start := request.continuation:
        ids += chat.reply_ids([*start.parts, start.insert])
        opening = start.insert if start.parts else opening + start.insert
    if (limit := chat.reply_limit(ids, request.sampling.max_tokens)) < 1:
        yield Chunk(finish_reason="length")
        return
    detokenizer = Detokenizer(chat, ids, opening)
    async with aclosing(sample(request, ids, limit)) as chunks:
        async for chunk in chunks:
            if chunk.restart:
                detokenizer = Detokenizer(chat, ids, opening)
            yield detokenizer.spell(chunk)
