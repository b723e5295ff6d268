"""A chain from an engine that reads and writes token ids: the prompt is rendered, and the reply spelled, here."""

from collections.abc import AsyncGenerator, Callable, Sequence
from contextlib import aclosing
from dataclasses import replace
from itertools import accumulate

from ..cutting import last_chunk
from ..types import Chunk, Continuation, Request
from .detokenizer import Detokenizer
from .format import ChatFormat
from .template import NEXT_QUESTION
from .tool_use import stream_with_tools

Chunks = AsyncGenerator[Chunk, None]
Sample = Callable[[Request, list[int], int], Chunks]
"""Samples at most so many tokens after the ids. Its chunks have `token_ids`, and no text."""


def stream_reply(chat: ChatFormat, request: Request, sample: Sample) -> Chunks:
    def stream(request: Request) -> Chunks:
        chunks = _spelled(chat, sample, request)
        return _until_next_question(chunks, request) if chat.template.is_plain_text else chunks

    return stream_with_tools(chat, request, stream)


def _continued_ids(chat: ChatFormat, start: Continuation, opening: str) -> list[int]:
    """What follows the prompt in a fork. The template's `opening` of thinking is in the prompt already."""
    parts = [
        part.removeprefix(opening) if at == 0 and isinstance(part, str) else part for at, part in enumerate(start.parts)
    ]
    return chat.reply_ids([*parts, start.insert])


async def _spelled(chat: ChatFormat, sample: Sample, request: Request) -> Chunks:
    ids, opening = chat.prompt(request)
    if start := request.continuation:
        ids += _continued_ids(chat, start, opening)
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


async def _until_next_question(chunks: Chunks, request: Request) -> Chunks:
    """Ends a base model's reply. The tokens of the heading count, as an end token does, and have no text."""
    kept = request.continuation.text[1 - len(NEXT_QUESTION) :] if request.continuation else ""
    before = kept
    held: list[Chunk] = []  # they may turn out to begin the heading
    async with aclosing(chunks):
        async for chunk in chunks:
            if chunk.restart:
                before, held = kept, []
            held.append(chunk)
            text = before + "".join(own.text for own in held)
            if (start := text.find(NEXT_QUESTION)) >= 0:
                held[-1] = last_chunk(chunk, start + len(NEXT_QUESTION) - len(text.removesuffix(chunk.text)))
                held[-1].restart = chunk.restart
                held = _muted(held, start - len(before))
            elif not chunk.finish_reason and NEXT_QUESTION.startswith(text[text.rfind("\n") :]):
                continue
            for ready in held:
                yield ready
            if held[-1].finish_reason:
                return
            before, held = "", []


def _muted(chunks: Sequence[Chunk], characters: int) -> list[Chunk]:
    """The chunks, with only so many characters of their text."""
    muted = []
    for chunk in chunks:
        starts = accumulate(map(len, chunk.pieces), initial=0)
        pieces = [piece[: max(characters - start, 0)] for piece, start in zip(chunk.pieces, starts, strict=False)]
        muted.append(replace(chunk, text="".join(pieces), pieces=pieces))
        characters -= len(chunk.text)
    return muted
