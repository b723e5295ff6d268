"""Stands in for a backend during one problem. The backend is called, and so loaded, only for what is not stored."""

from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import aclosing
from dataclasses import replace
from typing import Any, TypeVar, cast

from ..backends import (
    Bindable,
    Capability,
    Check,
    ChoiceRequest,
    Chunk,
    ConfigError,
    ContextError,
    FilteredError,
    InputError,
    Playhead,
    Replay,
    Request,
    Scorer,
    ScoreRequest,
    Scores,
    Spend,
    StepRequest,
    StepScorer,
    capabilities,
    choose,
    one_line,
    stream_chain,
)
from ..config.identity import digest, digests
from ..config.secrets import scrub, without_secrets
from ..records.candidate import Candidate
from .entries import Detail, Entry, Filtered, Overflow, Reply
from .keys import BackendKeys, Keys
from .session import StoreSession

R = TypeVar("R", Chunk, Scores)


class Stored:
    def __init__(self, backend: Any, keys: BackendKeys, session: StoreSession) -> None:
        self.wrapped, self.keys, self.fault, self.session = backend, keys.keys, keys.fault, session
        self._is_kept = not isinstance(backend, Replay | Check)  # a file is a store already, and a function is free

    def __getattr__(self, name: str) -> Any:
        return getattr(self.wrapped, name)

    @property
    def capabilities(self) -> set[Capability]:
        return set(capabilities(self.wrapped))

    def bind(self, generator: "Stored", evaluator: "Stored") -> "Stored":
        if not isinstance(self.wrapped, Bindable):
            return self
        bound: object = self.wrapped.bind(generator.wrapped, evaluator.wrapped)
        keys = tuple(digest(pair) for pair in zip(self.keys, evaluator.keys, strict=False))
        return self if bound is self.wrapped else Stored(bound, BackendKeys(keys, evaluator.fault), self.session)

    async def stream(self, request: Request) -> AsyncGenerator[Chunk, None]:
        keys = self._chain_keys(request)
        entry = await self._recall(keys, Detail.for_chain(request), is_chain=request.origin is not None)
        chain, recording, filtered = Candidate(0, finish_reason="pruned"), None, None
        if not entry:
            self.session.live.add(chain)
        try:
            async with aclosing(self._play(entry, keys) if entry else self._draw(request)) as chunks:
                async for chunk in chunks:
                    if chunk.playhead:
                        recording = chunk
                    else:
                        chain.extend(chunk)
                        chain.finish_reason = chunk.finish_reason or "pruned"
                    yield chunk
        except Exception as error:
            chain.finish_reason = "error"
            if (scrubbed := scrub(str(error), request.sampling.extra)) != str(error):
                error.args = (scrubbed,)
            if isinstance(error, ContextError) and request.origin is None and not entry:
                self._keep(keys[0], Overflow(str(error)))
            if isinstance(error, FilteredError) and request.origin:
                filtered = one_line(error)
            raise
        finally:
            self.session.live.discard(chain)
            seen = _as_played(recording) if recording else chain.to_chunk()
            self._account(keys[0], request, seen, filtered, is_fresh=not entry)

    async def score(self, request: ScoreRequest) -> Chunk:
        keys = self._keys(replace(request, statistics=False))
        detail = Detail.STATISTICS if request.statistics else Detail.LOGPROBS
        scorer: Scorer = self.wrapped
        return await self._call(keys, detail, lambda: scorer.score(request))

    async def choose(self, request: ChoiceRequest) -> Scores:
        return await self._call(self._keys(request), Detail.TEXT, lambda: choose(self.wrapped, request))

    async def score_steps(self, request: StepRequest) -> Scores:
        scorer: StepScorer = self.wrapped
        return await self._call(self._keys(request), Detail.TEXT, lambda: scorer.score_steps(request))

    def _keys(self, request: object) -> Keys:
        return digests(self.keys, type(request).__name__, request)

    def _chain_keys(self, request: Request) -> Keys:
        """Only format 1's hold the secrets of `sampling.extra`."""
        request = replace(request, logprobs=False, logprobs_if_any=False, statistics=False, token_ids=False)
        keys, extra = self._keys(request), request.sampling.extra
        if extra and (public := without_secrets(extra)) != extra:
            return self._keys(replace(request, sampling=replace(request.sampling, extra=public)))[0], *keys[1:]
        return keys

    async def _recall(self, keys: Keys, detail: Detail, is_chain: bool = False) -> Entry | None:
        if not (self._is_kept or self.session.is_simulation):
            return None
        if (entry := await self.session.recall(keys, detail, is_chain)) is None and self.session.is_simulation:
            raise InputError("the simulation needs a call that the run did not make")
        if entry is None and self.fault:
            raise ConfigError(self.fault)
        return entry

    def _keep(self, key: str, reply: Reply, hold: bool = False) -> None:
        self.session.replies[key] = reply
        if self._is_kept:
            self.session.keep(key, reply, hold)

    async def _call(self, keys: Keys, detail: Detail, call: Callable[[], Awaitable[R]]) -> R:
        if entry := await self._recall(keys, detail):
            if isinstance(entry.reply, Overflow):
                raise ContextError(entry.reply.message)
            return self._priced(cast(R, entry.reply))
        try:
            reply = await call()
        except ContextError as error:
            self._keep(keys[0], Overflow(str(error)))
            raise
        self.session.paid += reply.spend or Spend()
        if isinstance(reply, Chunk) or (reply.values and all(0 <= value <= 1 for value in reply.values)):
            self._keep(keys[0], reply)
        return reply

    async def _draw(self, request: Request) -> AsyncGenerator[Chunk, None]:
        """With whatever a later strategy may need, if it costs nothing: log-probs, and a local model's statistics."""
        if request.origin:
            are_cheap = self.session.store is not None and Capability.CERTAINTIES in self.capabilities
            request = replace(request, logprobs_if_any=True, statistics=request.statistics or are_cheap)
        if self._is_kept:
            yield Chunk()  # tells the loop that this chain is live, so that the stored ones need not wait for it
        async with aclosing(stream_chain(self.wrapped, request)) as chunks:
            async for chunk in chunks:
                yield chunk

    async def _play(self, entry: Entry, keys: Keys) -> AsyncGenerator[Chunk, None]:
        """Chains as an identical run cut them end together: alone, the first might get a score that run never took."""
        if isinstance(entry.reply, Overflow):
            raise ContextError(entry.reply.message)
        if isinstance(entry.reply, Filtered):
            yield self._priced(entry.reply.chain)
            raise FilteredError(entry.reply.message)
        yield replace(self._priced(cast(Chunk, entry.reply)), playhead=Playhead(at_once=entry.key not in keys))

    def _account(self, key: str, request: Request, chain: Chunk, filtered: str | None, is_fresh: bool) -> None:
        """`filtered` is the message of a content filter that stopped the chain."""
        ending = Filtered(filtered, replace(chain, finish_reason=None)) if filtered else chain
        if request.origin and self._is_kept:
            self.session.note_chain(key, ending, is_fresh)
        if is_fresh:
            self.session.paid += chain.spend or Spend(generated_tokens=chain.num_tokens)
            if filtered or chain.finish_reason in ("stop", "length", "paused"):
                self._keep(key, ending, hold=bool(request.origin) and Capability.REPRODUCE not in self.capabilities)

    def _priced(self, reply: R) -> R:
        """The cost that was billed, unless the user names a price today: that is no part of a chain's identity."""
        spend, price = reply.spend, getattr(self.wrapped, "price", None)
        if not spend or not price or (spend.cost is not None and getattr(self.wrapped, "input_price", None) is None):
            return reply
        return replace(reply, spend=replace(spend, cost=price(spend.prompt_tokens, spend.generated_tokens)))


def _as_played(recording: Chunk) -> Chunk:
    """As far as the loop took it."""
    position = recording.playhead.position if recording.playhead else None
    played = recording.part(0, recording.num_tokens if position is None else position)
    played.finish_reason = played.finish_reason or "pruned"
    return played
