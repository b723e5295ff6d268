"""A backend that calls a server. Subclasses say what a request's body is, and how to send it."""

import re
from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, Callable, Sequence
from contextlib import aclosing
from dataclasses import replace
from functools import cached_property, partial
from typing import Any
from urllib.parse import urlsplit

from ..errors import BackendError, ConfigError, ContextError, OrchestratorError
from ..protocols import Capability, capabilities
from ..types import Chunk, Message, Request, Sampling
from .faults import classify, redact
from .identity import replied_identity
from .policy import Policy
from .prices import Price, table_entry
from .reply import CHARACTERS_PER_TOKEN, Event, Reply
from .retry import Caller
from .servers import ServerProfile

Body = dict[str, Any]
_TOKENS_PER_TURN = 4
_GREETING = Request((Message("user", "Say hi."),), Sampling(1.0, max_tokens=16))
_LIMIT_FIELDS = {"max_tokens", "max_completion_tokens"}
_NO_ROOM_FOR_LIMIT = re.compile(r"max_(completion_|new_)?tokens|output tokens|(in|for) the (completion|output)")
_ABOUT_LOGPROBS = re.compile(r"log[ _-]?prob|requested parameters", re.IGNORECASE)


class Remote(Policy, ABC):
    @property
    @abstractmethod
    def listing(self) -> tuple[str | None, str]:
        """The provider and the model, as LiteLLM's table names them."""

    @property
    @abstractmethod
    def key(self) -> str | None: ...

    @abstractmethod
    async def request_body(self, request: Request) -> Body: ...

    @abstractmethod
    def send(self, body: Body) -> AsyncGenerator[Sequence[Event], None]:
        """One attempt: its events, in batches as they arrive."""

    @cached_property
    def name(self) -> str:
        return f"{self.model} at {urlsplit(self.base_url).netloc}" if self.base_url else self.model

    @cached_property
    def caller(self) -> Caller:
        return Caller(self, self.name)

    @cached_property
    def tariff(self) -> Price | None:
        if self.input_price is not None and self.output_price is not None:
            return Price.per_million(self.input_price, self.output_price)
        return Price.listed(table_entry(*self.listing))

    @cached_property
    def _refused(self) -> set[Capability]:
        return set()

    def declare(self, logprobs: bool, server: ServerProfile) -> set[Capability]:
        """The capabilities of a model on `server` that is, or is not, known to give log-probs."""
        logprobs = logprobs if self.logprobs is None else self.logprobs
        optional = {
            Capability.LOGPROBS: logprobs,
            Capability.CONFIDENCES: logprobs and server.lists_top_20,
            Capability.PREFIX: server.continues,
            Capability.PRICE: self.tariff is not None,
        }
        always = {Capability.GENERATE, Capability.JUDGE, Capability.TOOLS, Capability.RESPONSE_FORMAT}
        return always | {capability for capability, has in optional.items() if has}

    def price(self, prompt_tokens: int, generated_tokens: int) -> float | None:
        """In US dollars; None where no price is known."""
        return self.tariff.of(prompt_tokens, generated_tokens) if self.tariff else None

    async def stream(self, request: Request) -> AsyncGenerator[Chunk, None]:
        """Two refusals are answered by asking for less, since the chain will be the same."""
        is_needed, omit = request.logprobs or request.statistics, set(self.omit)
        while True:
            asked = replace(request, logprobs=True) if not is_needed and self._is_worth_asking(request) else request
            try:
                body = {name: value for name, value in (await self.request_body(asked)).items() if name not in omit}
                prompt_tokens = _estimate_prompt(request)
                attempt = partial(self._attempt, asked, body, prompt_tokens, is_needed)
                async with aclosing(self.caller.stream(attempt, prompt_tokens + request.sampling.max_tokens)) as chunks:
                    async for chunk in chunks:
                        yield chunk
                return
            except ContextError as error:  # the window is the tighter limit, and the server stops there by itself
                if omit >= _LIMIT_FIELDS or not _NO_ROOM_FOR_LIMIT.search(str(error)):
                    raise
                omit |= _LIMIT_FIELDS
            except ConfigError as error:
                if asked is request or not _ABOUT_LOGPROBS.search(str(error)):
                    raise
                self._refused.add(Capability.LOGPROBS)

    async def fetch(self, body: Body, read: Callable[[Event], Chunk], most_tokens: int) -> Chunk:
        """A call that is not streamed, and what `read` makes of its reply."""

        async def attempt() -> AsyncGenerator[Chunk, None]:
            events = [event async for batch in self.send(body) for event in batch]
            if len(events) != 1 or not isinstance(events[0], dict):
                raise BackendError(f"{self.name} did not answer with one JSON object")
            yield read(events[0])

        return await self.caller.call(attempt, most_tokens)

    async def served_identity(self) -> str | None:
        """What tells today's model from another of its name, by one short reply. None if nothing does."""
        events: list[Event] = []

        async def attempt() -> AsyncGenerator[Chunk, None]:
            events[:] = [event async for batch in self.send(body) for event in batch if isinstance(event, dict)]
            yield Chunk(finish_reason="stop")

        body = {name: value for name, value in (await self.request_body(_GREETING)).items() if name not in self.omit}
        await self.caller.call(attempt, 2 * _GREETING.sampling.max_tokens)
        return replied_identity(self.listing[1], events, is_provider=self.is_provider)

    @property
    def is_provider(self) -> bool:
        """Whether the model is at a provider's own address, where nobody else can put one."""
        return not self.base_url

    def fault(self, status: int, said: str, headers: Any = None) -> OrchestratorError:
        error = classify(status, redact(said, self.key), self.name, headers)
        if status in (401, 403) and self.base_url and not self.key:
            return ConfigError(f"{error}; no key was sent: set api_key_env to the name of the variable that holds it")
        return error

    def _is_worth_asking(self, request: Request) -> bool:
        """For log-probs that the caller would keep, but can do without."""
        hopes = request.logprobs_if_any and not request.tools and Capability.LOGPROBS not in self._refused
        return hopes and Capability.LOGPROBS in capabilities(self)

    async def _attempt(
        self, request: Request, body: Body, prompt_tokens: int, strict: bool
    ) -> AsyncGenerator[Chunk, None]:
        reply = Reply(request, self.name, self.tariff, prompt_tokens, strict)
        if not body.get("stream"):  # if it is cancelled, nothing else will tell of what it cost
            yield Chunk(spend=reply.spend)
        async with aclosing(self.send(body)) as batches:
            async for events in batches:
                chunk = reply.read(events)
                chunk.spend = reply.spend
                yield chunk
        chunk = reply.finish()
        chunk.spend = reply.spend
        yield chunk


def _estimate_prompt(request: Request) -> int:
    characters = sum(len(message.content) for message in request.messages) + sum(len(str(t)) for t in request.tools)
    return characters // CHARACTERS_PER_TOKEN + _TOKENS_PER_TURN * len(request.messages)
