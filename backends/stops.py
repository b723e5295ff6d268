"""Stop strings, for any generator. They never fire inside thinking or inside a tool call."""

from collections.abc import AsyncGenerator, Collection
from contextlib import aclosing
from dataclasses import dataclass, replace
from typing import Any

from . import CALL_MARKER, THINK_OPEN, Capability, Chunk, Request, capabilities, last_chunk
from .thinking import is_thinking, may_end_thinking, split_thinking


@dataclass(frozen=True)
class Stopping:
    generator: Any
    stops: tuple[str, ...]

    def __getattr__(self, name: str) -> Any:
        """The generator may be the evaluator too."""
        return getattr(self.generator, name)

    @property
    def capabilities(self) -> Collection[Capability]:
        return capabilities(self.generator)

    async def stream(self, request: Request) -> AsyncGenerator[Chunk, None]:
        """The last few characters are held back, since they may turn out to begin a stop string."""
        text, sent, held = "", 0, max(map(len, self.stops)) - 1
        finder = _Finder(self.stops if request.origin else (), bool(request.tools))  # a judge's reply is not cut
        async with aclosing(self.generator.stream(request)) as chunks:
            async for chunk in chunks:
                if chunk.restart:
                    text, sent, finder.thinking_to = "", 0, None
                seen = len(text)
                text += chunk.text
                if found := finder.first(text, seen):
                    end, start = found
                    yield replace(last_chunk(chunk, end - seen), text=text[sent:start])
                    return
                ready = len(text) if chunk.finish_reason else max(sent, len(text) - held)
                yield replace(chunk, text=text[sent:ready])
                sent = ready


@dataclass
class _Finder:
    stops: tuple[str, ...]
    has_tools: bool
    thinking_to: int | None = None  # a place inside thinking, so that a long chain is not read again at every line

    def first(self, text: str, seen: int) -> tuple[int, int] | None:
        """The end and start of the first stop string that ends after `seen`."""
        found = []
        for stop in self.stops:
            start = text.find(stop, max(seen - len(stop) + 1, len(THINK_OPEN) * text.startswith(THINK_OPEN)))
            while start >= 0:
                found.append((start + len(stop), start))
                start = text.find(stop, start + 1)
        return next((place for place in sorted(found) if self._is_in_reply(text, place[0])), None)

    def _is_in_reply(self, text: str, end: int) -> bool:
        if self.thinking_to is not None and not may_end_thinking(text, self.thinking_to, end):
            self.thinking_to = end
            return False
        written = text[:end]
        self.thinking_to = end if is_thinking(written) else None
        visible = split_thinking(written)[1]
        return bool(visible or not written.strip()) and not (self.has_tools and CALL_MARKER.search(visible))
