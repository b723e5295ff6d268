"""Parses a response's bytes into events, all those that arrived together in one call.

The SDK's own stream builds several objects for each token, which costs far more CPU than everything else we do with it.
"""

import asyncio
import json
import re
from collections.abc import AsyncGenerator, AsyncIterator, Sequence
from contextlib import suppress
from typing import Any

from pydantic_core import from_json

from ..reply import Event

_DATA = re.compile(rb"\ndata: *(\S.*)")  # these servers put each event on one line
_DRAIN_SECONDS = 0.2  # for the end of a finished stream, which keeps its connection usable


async def server_sent(chunks: AsyncIterator[bytes]) -> AsyncGenerator[Sequence[bytes], None]:
    """The payloads of a stream of server-sent events, in batches as they arrive."""
    rest, is_done = b"", False
    while not is_done:
        data = await anext(chunks, None)
        lines, newline, rest = (rest + (b"\n" if data is None else data)).rpartition(b"\n")
        payloads, is_done = _DATA.findall(newline + lines), data is None
        if payloads and payloads[-1].strip() == b"[DONE]":
            is_done = bool(payloads.pop())
        if payloads:
            yield payloads
    with suppress(Exception):
        async with asyncio.timeout(_DRAIN_SECONDS):
            await anext(chunks, None)


async def whole(chunks: AsyncIterator[bytes]) -> AsyncGenerator[Sequence[bytes], None]:
    """The one payload of a response that is not streamed."""
    yield [b"".join([data async for data in chunks])]


def parse(payloads: Sequence[bytes]) -> tuple[list[Event], Any]:
    """The events ahead of the first error, and that error if there is one. Raises ValueError for broken JSON."""
    text = b"[%b]" % b",".join(payloads)
    try:
        events: list[Event] = from_json(text, cache_strings="keys")
    except ValueError:  # a token that is part of a character may be spelled as invalid UTF-8 or a lone surrogate
        events = json.loads(text.decode(errors="replace"))
    if b'"error"' in text:
        for at, event in enumerate(events):
            if error := isinstance(event, dict) and _error_in(event):
                return events[:at], error
    return events, None


def _error_in(event: Event) -> Any:
    if "error" in (event.get("object"), event.get("type")):
        return event
    return event.get("error") or (event.get("type") == "response.failed" and (event.get("response") or event))
