"""One attempt at a chain: reads the server's events until the reply ends or overruns its token limit."""

import asyncio
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing, suppress
from dataclasses import replace

from ..types import Chunk
from .faults import TransientError
from .policy import Policy
from .reply import Event, Reply

Batches = AsyncGenerator[Sequence[Event], None]

_OVERRUN = 16  # tokens past the limit, after which the server is taken to ignore it
_LINGER_SECONDS = 5.0  # for the count that follows a finish reason


async def read_reply(batches: Batches, reply: Reply, limit: int, policy: Policy) -> AsyncGenerator[Chunk, None]:
    """All of a reply's chunks but the last, which is `reply.finish()`."""
    async with aclosing(batches):
        async for events in batches:
            chunk = reply.read(events)
            chunk.spend = reply.spend
            yield chunk
            if reply.ending:
                break
            if reply.meter.least > limit + _OVERRUN:
                reply.ending = "length"
                return
        if reply.ending and (events := await _rest(batches, policy)):
            yield replace(reply.read(events), spend=reply.spend)


async def _rest(batches: Batches, policy: Policy) -> list[Event]:
    """What follows the finish reason. The reply is whole, so a stream that now hangs or breaks is not retried."""
    events: list[Event] = []
    with suppress(TimeoutError, TransientError):
        async with asyncio.timeout(min(_LINGER_SECONDS, policy.stall_timeout / 2, policy.timeout / 2)):
            async for batch in batches:
                events += batch
    return events
