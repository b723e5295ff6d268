"""A backend that calls a server. Subclasses say what a request's body is, and how to send it."""

import re
from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, Callable, Iterable
from contextlib import aclosing, suppress
from dataclasses import fields, replace
from functools import cached_property, partial
from typing import Any
from urllib.parse import urlsplit

from ..errors import (
    BackendError,
    ConfigError,
    ContextError,
    FilteredError,
    NoLogprobsError,
    OrchestratorError,
    RejectedError,
)
from ..protocols import Capability
from ..types import Chunk, Message, Request, Sampling
from .attempt import Batches, read_reply
from .bodies import LIMIT_FIELDS, Body, token_limit
from .faults import ServerFault, classify
from .identity import replied_identity
from .logprobs import ADVICE, Experience
from .ollama import check_prompt_count
from .policy import Policy
from .prices import Price, table_entry
from .reply import Event, Reply
from .retry import Caller
from .servers import ServerProfile
from .state import without_state
from .text import secrets_in, well_formed
from .usage import estimate_prompt

_GREETING = Request((Message("user", "Say hi."),), Sampling(1.0, max_tokens=16))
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

    @property
    @abstractmethod
    def is_provider(self) -> bool:
        """Whether the model is at a provider's own address, where nobody else can put one."""

    @property
    @abstractmethod
    def is_ollama(self) -> bool: ...

    @property
    @abstractmethod
    def declared(self) -> set[Capability]:
        """The capabilities that it is known to have before any call."""

    @abstractmethod
    async def request_body(self, request: Request) -> Body: ...

    @abstractmethod
    def send(self, body: Body) -> Batches:
        """One attempt: its events, in batches as they arrive."""

    @abstractmethod
    async def listed_identity(self) -> str | None:
        """What the server says of the model without generating anything."""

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
    def experience(self) -> Experience:
        return Experience()

    @cached_property
    def _marks(self) -> dict[str, Any]:
        """The model and fingerprint of the latest reply."""
        return {}

    def __getstate__(self) -> dict[str, Any]:
        """Only its settings go to another process: connections and locks belong to this one's event loop."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @property
    def capabilities(self) -> set[Capability]:
        if self.experience.gives_none and not self.logprobs:
            return self.declared - {Capability.LOGPROBS, Capability.CONFIDENCES}
        return self.declared

    def declare(self, logprobs: bool, server: ServerProfile) -> set[Capability]:
        """The capabilities of a model on `server` that is, or is not, known to give log-probs."""
        logprobs = logprobs and server.gives_logprobs if self.logprobs is None else self.logprobs
        optional = {
            Capability.LOGPROBS: logprobs,
            Capability.CONFIDENCES: logprobs and server.lists_top_20,
            Capability.PREFIX: server.continues,
            Capability.PRICE: self.tariff is not None,
        }
        always = {Capability.GENERATE, Capability.JUDGE, Capability.TOOLS, Capability.RESPONSE_FORMAT}
        return always | {Capability.IMAGES} | {capability for capability, has in optional.items() if has}

    def price(self, prompt_tokens: int, generated_tokens: int) -> float | None:
        """In US dollars; None where no price is known."""
        return self.tariff.of(prompt_tokens, generated_tokens) if self.tariff else None

    async def served_identity(self) -> str | None:
        """What tells today's model from another of its name, for one short reply at most. None if nothing does."""
        if listed := await self.listed_identity():
            return listed
        self._marks.clear()
        with suppress(RejectedError, FilteredError):
            [chunk async for chunk in self.stream(_GREETING)]
        return replied_identity(self.listing[1], self._marks, self.is_provider)

    async def stream(self, request: Request) -> AsyncGenerator[Chunk, None]:
        """Three refusals are answered by asking for less, since the chain will be the same."""
        is_needed, omit = request.logprobs or request.statistics, set(self.omit)
        hopes = request.logprobs_if_any and not is_needed and not request.tools
        has_begun = False
        while True:
            asked = replace(request, logprobs=True) if hopes and Capability.LOGPROBS in self.capabilities else request
            try:
                body = {name: value for name, value in (await self.request_body(asked)).items() if name not in omit}
                prompt_tokens = estimate_prompt(request)
                attempt = partial(self._attempt, asked, well_formed(body), prompt_tokens, is_needed)
                async with aclosing(self.caller.stream(attempt, prompt_tokens + request.sampling.max_tokens)) as chunks:
                    async for chunk in chunks:
                        has_begun = has_begun or bool(chunk.text)
                        yield chunk
                return
            except ContextError as error:  # the window is the tighter limit, and the server stops there by itself
                if has_begun or omit >= LIMIT_FIELDS or not _NO_ROOM_FOR_LIMIT.search(str(error)):
                    raise
                omit |= LIMIT_FIELDS
            except ConfigError as error:
                if has_begun:
                    raise
                if error.status and (plainer := without_state(request, str(error))) != request:
                    request = plainer
                    continue
                if not (is_needed or asked.logprobs) or not _ABOUT_LOGPROBS.search(str(error)):
                    raise
                if error.status:
                    self.experience.note_none(asked)
                if is_needed:
                    raise _without_logprobs(error) from None
                hopes = False

    async def fetch(
        self,
        body: Body,
        read: Callable[[Event], Chunk],
        most_tokens: int,
        send: Callable[[Body], Batches] | None = None,
    ) -> Chunk:
        """A call that is not streamed, and what `read` makes of its reply."""

        async def attempt() -> AsyncGenerator[Chunk, None]:
            events = [event async for batch in (send or self.send)(body) for event in batch]
            try:
                (event,) = events
                chunk = read(event)
            except OrchestratorError:
                raise
            except (AttributeError, LookupError, TypeError, ValueError) as error:
                raise BackendError(f"{self.name} did not answer in OpenAI's format") from error
            yield chunk

        return await self.caller.call(attempt, most_tokens)

    def secrets(self, body: Body) -> list[str]:
        """What an error must not quote."""
        return [self.key or "", *secrets_in(self.headers), *secrets_in(body)]

    def error_of(self, fault: ServerFault, secrets: Iterable[str], has_key: bool) -> OrchestratorError:
        error = classify(fault, self.name, secrets)
        if fault.status in (401, 403) and self.base_url and not has_key and type(error) is ConfigError:
            error.args = (f"{error}; no key was sent: set api_key_env to the name of the variable that holds it",)
        return error

    async def _attempt(
        self, request: Request, body: Body, prompt_tokens: int, strict: bool
    ) -> AsyncGenerator[Chunk, None]:
        reply = Reply(request, self.name, self.tariff, prompt_tokens, strict, self.experience)
        if not body.get("stream"):  # if it is cancelled, nothing else will tell of what it cost
            yield Chunk(spend=reply.spend)
        async with aclosing(read_reply(self.send(body), reply, token_limit(body, request), self)) as chunks:
            async for chunk in chunks:
                yield chunk
        self._marks.update(reply.marks)
        if self.is_ollama or reply.marks.get("system_fingerprint") == "fp_ollama":
            check_prompt_count(request, reply.meter.usage.prompt, self.name)
        yield replace(reply.finish(), spend=reply.spend)


def _without_logprobs(error: ConfigError) -> NoLogprobsError:
    if isinstance(error, NoLogprobsError):
        return error
    refusal = NoLogprobsError(f"{error}; it refuses to give log-probs, so {ADVICE}")
    refusal.status, refusal.code, refusal.param = error.status, error.code, error.param
    return refusal
