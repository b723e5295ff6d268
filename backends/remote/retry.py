"""The one retry layer: every call to a server waits its turn here, is timed, and is begun afresh if it fails."""

import asyncio
import logging
from asyncio import sleep
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing

from ..errors import BackendError, ConfigError, OrchestratorError
from ..types import Chunk, Spend
from .faults import TransientError, UnfinishedError, UnreachableError
from .limits import Pace, TokenWindow
from .policy import Policy

Attempt = Callable[[], AsyncGenerator[Chunk, None]]
"""Yields one attempt's chunks, each with that attempt's spend so far, the last with a finish reason."""

_LONGEST_BACKOFF = 30.0
_LONGEST_RETRY_AFTER = 120.0
_TRIES_AT_A_SILENT_ADDRESS = 3  # one that has never answered is more likely mistyped than busy
_PAID_TRIES = 3  # at a server that has never finished a reply
_log = logging.getLogger("orchestrator")


class Caller:
    def __init__(self, policy: Policy, name: str) -> None:
        self.policy, self.name = policy, name
        self.slots = asyncio.BoundedSemaphore(policy.concurrency)
        self._pace = Pace(policy.requests_per_minute) if policy.requests_per_minute else None
        self._window = TokenWindow(policy.tokens_per_minute) if policy.tokens_per_minute else None
        self._has_answered = self._has_finished = False
        self._unfinished = 0  # replies without a finish reason

    async def stream(self, attempt: Attempt, most_tokens: int) -> AsyncGenerator[Chunk, None]:
        """The chunks of the first attempt that succeeds; a `restart` chunk withdraws those of one that failed."""
        wasted: Spend | None = None
        pause: Callable[[TransientError, int], float] | None = None
        paid = 0  # failed attempts that generated tokens
        while True:
            spend = None
            try:
                async with aclosing(self._admitted(attempt, most_tokens)) as chunks:
                    async for chunk in chunks:
                        spend = chunk.spend
                        if wasted and spend:
                            chunk.spend = wasted + spend
                        if chunk.finish_reason:
                            break
                        yield chunk
                break
            except TransientError as fault:
                self._has_answered |= not isinstance(fault, UnreachableError)
                self._unfinished += isinstance(fault, UnfinishedError)
                paid += bool(spend and spend.generated_tokens)
                if spend and (spend.generated_tokens or fault.retry_after is None):  # a refusal is free
                    wasted = wasted + spend if wasted else spend
                if spend:
                    yield Chunk(restart=True, spend=wasted or Spend())
                pause = pause or self._schedule()
                await sleep(pause(fault, paid))
        self._has_answered = True
        self._has_finished |= bool(spend and spend.generated_tokens)
        yield chunk  # after its slot and connection are free

    async def call(self, attempt: Attempt, most_tokens: int) -> Chunk:
        """For an attempt that yields a single chunk."""
        return [chunk async for chunk in self.stream(attempt, most_tokens)][-1]

    async def _admitted(self, attempt: Attempt, most_tokens: int) -> AsyncGenerator[Chunk, None]:
        async with self.slots, aclosing(attempt()) as chunks:
            reservation = await self._window.reserve(most_tokens) if self._window else None
            spend, patience = Spend(), self.policy.timeout
            now = asyncio.get_running_loop().time
            try:
                if self._pace:
                    await self._pace.wait()
                left = patience  # keep-alive events do not renew it
                while True:
                    start = now()
                    async with asyncio.timeout(left):
                        chunk = await anext(chunks)
                    left -= now() - start
                    if _has_progressed(chunk, spend):
                        left = patience = min(patience, self.policy.stall_timeout)
                    spend = chunk.spend or spend
                    yield chunk
            except TimeoutError:
                raise TransientError(f"{self.name} sent no token for {patience:g} s") from None
            finally:
                if self._window and reservation:
                    self._window.settle(reservation, spend.prompt_tokens + spend.generated_tokens)

    def _schedule(self) -> Callable[[TransientError, int], float]:
        """Gives the pause after each failure of one call, or raises. Most calls never need one."""
        from tenacity import RetryCallState, Retrying, stop_after_attempt, wait_random_exponential

        backoff = wait_random_exponential(self.policy.backoff, _LONGEST_BACKOFF, min=self.policy.backoff / 2)
        stop = stop_after_attempt(self.policy.retries + 1)
        state = RetryCallState(Retrying(), None, (), {})

        def pause(fault: TransientError, paid: int) -> float:
            if error := self._verdict(fault, state.attempt_number, paid, stop(state)):
                raise error from None
            seconds = (fault.retry_after or 0) + backoff(state)
            _log.info("%s; attempt %d follows in %.1f s", fault, state.attempt_number + 1, seconds)
            state.prepare_for_next_attempt()
            return seconds

        return pause

    def _verdict(self, fault: TransientError, attempts: int, paid: int, is_last: bool) -> OrchestratorError | None:
        if not self._has_answered and (is_last or attempts >= _TRIES_AT_A_SILENT_ADDRESS):
            return ConfigError(f"{fault}; check base_url, and that the server is running")
        if not self._has_finished and isinstance(fault, UnfinishedError) and self._unfinished >= _PAID_TRIES:
            return ConfigError(f"{fault}, as have all so far, so a whole one cannot be told from one that was cut")
        if fault.retry_after and fault.retry_after > _LONGEST_RETRY_AFTER:
            return BackendError(f"{fault} (it asks for a wait of {fault.retry_after:.0f} s)")
        is_wasteful = not self._has_finished and paid >= _PAID_TRIES
        return BackendError(f"{fault} (attempts: {attempts})") if is_last or is_wasteful else None


def _has_progressed(chunk: Chunk, before: Spend) -> bool:
    """Tokens of a tool call show only in the spend."""
    generated = chunk.spend.generated_tokens if chunk.spend else 0
    return bool(chunk.text or chunk.token_ids) or generated > before.generated_tokens
