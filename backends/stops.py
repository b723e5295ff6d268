"""Stop strings, for any generator. They are looked for here, since a server's own would fire inside thinking."""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import dataclass, replace

from .chat.tool_calls import CALL_MARKER
from .cutting import last_chunk
from .protocols import Generator
from .thinking import TAGS, closing_for, may_end_thinking, split_thinking
from .types import Chunk, Request

Chunks = AsyncGenerator[Chunk, None]


def stream_chain(generator: Generator, request: Request) -> Chunks:
    """`generator.stream`, ended where the request's `pause_at` or `sampling.stop` says."""
    chunks = generator.stream(request)
    if request.pause_at:
        chunks = _until_pause(chunks, request)
    return _until_stop(chunks, request) if request.sampling.stop else chunks


async def _until_pause(chunks: Chunks, request: Request) -> Chunks:
    """A fork's stop fires anywhere in the tokens that its segment samples, and stays in the text."""
    text = ""
    async with aclosing(chunks):
        async for chunk in chunks:
            seen = 0 if chunk.restart else len(text)
            text = text[:seen] + chunk.text
            if found := _matches(request.pause_at, text, seen, _num_unsampled(text, request)):
                yield replace(last_chunk(chunk, found[0][0] - seen, "paused"), tool_calls=(), restart=chunk.restart)
                return
            yield chunk


async def _until_stop(chunks: Chunks, request: Request) -> Chunks:
    """The last few characters are held back, since they may turn out to begin a stop string."""
    stops, kept = request.sampling.stop, request.continuation.text if request.continuation else ""
    text, sent, held = kept, len(kept), max(map(len, stops)) - 1
    reply = _ReplyFinder(bool(request.tools))
    async with aclosing(chunks):
        async for chunk in chunks:
            if chunk.restart:
                text, sent, reply.thinking_to = kept, len(kept), None
            seen = len(text)
            text += chunk.text
            for end, start in _matches(stops, text, seen, len(kept) + _num_unsampled(text, request)):
                if reply.holds(text, end):
                    yield replace(last_chunk(chunk, end - seen), text=text[sent:start], restart=chunk.restart)
                    return
            ready = len(text) if chunk.finish_reason else max(sent, len(text) - held)
            yield replace(chunk, text=text[sent:ready])
            sent = ready


def _num_unsampled(text: str, request: Request) -> int:
    """The characters at a segment's start that are the template's opening of thinking, or a fork's insert."""
    start = request.continuation
    opener = next((block.opener for block in TAGS if text.startswith(block.opener)), "")
    return (0 if start and start.text else len(opener)) + (len(start.insert) if start else 0)


def _matches(stops: tuple[str, ...], text: str, seen: int, first: int) -> list[tuple[int, int]]:
    """The end and start, in order, of each stop string that ends after `seen` and starts at `first` or later."""
    found = []
    for stop in stops:
        start = text.find(stop, max(seen - len(stop) + 1, first))
        while start >= 0:
            found.append((start + len(stop), start))
            start = text.find(stop, start + 1)
    return sorted(found)


@dataclass
class _ReplyFinder:
    has_tools: bool
    thinking_to: int | None = None  # a place inside thinking, so that a long chain is not read again at every line

    def holds(self, text: str, end: int) -> bool:
        """Whether the place `end` is in the reply: neither in thinking nor in a tool call."""
        if self.thinking_to is not None and not may_end_thinking(text, self.thinking_to, end):
            self.thinking_to = end
            return False
        written = text[:end]
        self.thinking_to = end if closing_for(written) else None
        visible = split_thinking(written)[1]
        return bool(visible or not written.strip()) and not (self.has_tools and CALL_MARKER.search(visible))
