"""OpenAI, and any server that speaks its chat format."""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, Literal

from ...chat.format import ChatFormat
from ...chat.sampling import stream_reply
from ...errors import ConfigError, require_extra
from ...once import Once
from ...options import Name, options
from ...protocols import Capability
from ...types import Chunk, Request, ScoreRequest
from ..attempt import Batches
from ..base import Remote
from ..bodies import Body, chat_body, fit_to_deepseek, fit_to_openai, merged, reasoning_of, users_fields
from ..ollama import Trials
from ..policy import read_key
from ..prices import table_entry
from ..servers import SERVERS, ServerName, ServerProfile
from ..state import REASONING_ITEMS, keep_state
from .address import is_own_address, provider_at, resolve_address
from .completions import Completions
from .echo import Echo
from .responses import as_chat, needs_responses, points_to_responses, responses_body
from .scale import ScaleCheck
from .site import Site

DEFAULT_MODEL = "gpt-6-luna"


@dataclass
class _Learned:
    """What calls have shown of the model."""

    needs_responses: set[bool] = field(default_factory=set)  # for requests with tools, and for those without
    scale: ScaleCheck = field(default_factory=ScaleCheck)
    trials: Trials = field(default_factory=Trials)
    chat: Once[ChatFormat] = field(default_factory=Once)


@options
class OpenAI(Remote):
    """OpenAI, or any server that speaks its format."""

    model: str = ""  # DEFAULT_MODEL at OpenAI; any other server needs one named
    server: ServerName = "auto"  # by the address, else by asking the server
    scores: bool = False  # a server of unknown kind echoes a prompt's log-probs, so it can be the evaluator
    tokenizer: Name | None = None  # a hub id or folder, for scoring and forks; by default `model`
    streaming: bool = True  # without it, a chain can be neither pruned early nor seen to stall
    api: Literal["chat", "responses"] | None = None  # by default chat, unless the model needs the Responses API
    client: Any = field(default=None, repr=False)  # from Python: your own openai.AsyncOpenAI, or another of its kin

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.client is not None and self.api_key_env:
            raise ValueError("give the key to the client, and leave api_key_env out")
        if not self.model and self.server not in ("auto", "openai"):
            raise ValueError(f"name the model that the {self.server} server is to run, with the key model")
        object.__setattr__(self, "base_url", resolve_address(self.base_url, self.server, self.client))
        object.__setattr__(self, "model", self.model or DEFAULT_MODEL)

    @cached_property
    def kind(self) -> ServerProfile | None:
        """As far as the config tells."""
        if self.server != "auto" or not self.base_url:
            return SERVERS["openai" if self.server == "auto" else self.server]
        return provider_at(self.base_url)

    @property
    def address(self) -> str:
        return self.base_url or (self.kind or SERVERS["openai"]).address

    @property
    def key(self) -> str | None:
        has_own = self.client is not None or any(name.lower() in ("authorization", "api-key") for name in self.headers)
        providers = self.kind.key_env if self.kind and is_own_address(self.kind, self.address) else None
        variable = self.api_key_env or (None if has_own else providers)
        return read_key(variable) if variable else None

    @property
    def listing(self) -> tuple[str, str]:
        return (self.kind or SERVERS["openai"]).provider, self.model

    @property
    def is_provider(self) -> bool:
        return bool(provider_at(self.address))

    @property
    def is_ollama(self) -> bool:
        return self._site.known_kind is SERVERS["ollama"]

    @cached_property
    def declared(self) -> set[Capability]:
        server = self.kind or SERVERS["generic"]
        scores = server.scores or (self.scores and server is SERVERS["generic"])
        own = {Capability.SCORE: scores, Capability.FORK: server.takes_token_ids}
        return self.declare(reasoning_of(self.model) != "always", server) | {name for name, has in own.items() if has}

    @property
    def hints(self) -> dict[Capability, str]:
        """For the error that refuses a pairing."""
        if self.kind:
            return {}
        return {
            Capability.SCORE: "or, if the server is vLLM or SGLang, set server=vllm or server=sglang for it",
            Capability.FORK: "or, if the server is vLLM, SGLang or llama-server, set server to its kind",
        }

    @cached_property
    def _site(self) -> Site:
        return Site(self, self.address, self.kind, self.client)

    @cached_property
    def _learned(self) -> _Learned:
        return _Learned()

    async def stream(self, request: Request) -> AsyncGenerator[Chunk, None]:
        while True:
            is_chat = not (request.token_ids or self._uses_responses(request))
            chunks = await self._by_token_ids(request) if request.token_ids else Remote.stream(self, request)
            try:
                async with aclosing(chunks):
                    async for chunk in chunks:
                        yield chunk
                return
            except ConfigError as error:
                is_missing = error.status in (400, 404) and needs_responses(self.model)
                if self.api or not is_chat or not (is_missing or (error.status and points_to_responses(error))):
                    raise
                self._learned.needs_responses.add(bool(request.tools))

    async def request_body(self, request: Request) -> Body:
        connection, server, sampling = await self._site.connection(), await self._site.kind(), request.sampling
        uses_responses = self._uses_responses(request)
        if not uses_responses:
            request = keep_state(request, server.knows)
        body = chat_body(self.model, request, self._streams(request, server), server.top_logprobs)
        if server.is_openai or (server is SERVERS["generic"] and reasoning_of(self.model)):
            fit_to_openai(body, self.model, sampling)
            request = replace(request, sampling=replace(sampling, thinking=None))
        elif server is SERVERS["deepseek"]:
            fit_to_deepseek(body, self.model, sampling)
        elif self.is_ollama:
            finished, send = Chunk(finish_reason="stop"), partial(connection.send, "../api/chat")
            post = partial(self.fetch, read=lambda reply: finished, most_tokens=1, send=send)
            await self._learned.trials.check(self.model, self.name, request, post)
        if "logprobs" in body and server.may_temper:
            await self._learned.scale.require_raw(self, server)
        body = {name: value for name, value in body.items() if name not in server.refuses}
        body = merged(body | server.fields(request, body), users_fields(sampling))
        return responses_body(body) if uses_responses else body

    async def send(self, body: Body) -> Batches:
        route = "/chat/completions" if "messages" in body else "/responses" if "input" in body else "/completions"
        batches = (await self._site.connection()).send(route, body)
        async with aclosing(as_chat(batches, self.name) if route == "/responses" else batches) as translated:
            async for events in translated:
                yield events

    async def score(self, request: ScoreRequest) -> Chunk:
        body, read = Echo(await self._learned.chat.get(self._load_chat), self.name, self.tariff).prepare(request)
        return await self.fetch({"model": self.model, **body}, read, len(body["prompt"]) + 1)

    async def listed_identity(self) -> str | None:
        """A provider's listing has only names."""
        return None if self.is_provider else await self._site.identity()

    async def aclose(self) -> None:
        await self._site.aclose()

    def _uses_responses(self, request: Request) -> bool:
        if self.api:
            return self.api == "responses"
        has_items = any(REASONING_ITEMS in (message.provider_state or ()) for message in request.messages)
        is_known = self.kind and self.kind.is_openai and (needs_responses(self.model) or has_items)
        return bool(is_known) or bool(request.tools) in self._learned.needs_responses

    def _streams(self, request: Request, server: ServerProfile) -> bool:
        is_parsed = server.parser_drops_logprobs and bool(request.tools or request.response_format)
        can = not server.is_openai or table_entry(*self.listing).get("supports_native_streaming", True)
        return self.streaming and can and not (is_parsed and (request.logprobs or request.statistics))

    async def _by_token_ids(self, request: Request) -> AsyncGenerator[Chunk, None]:
        server = self.kind
        if not server or not server.takes_token_ids:
            raise ConfigError(f"{self.name} cannot {Capability.FORK}")
        chat = await self._learned.chat.get(self._load_chat)
        for model in await self._site.models():
            if model.get("id") == self.model and isinstance(window := model.get("max_model_len"), int):
                chat.context = window
        if server.may_temper:
            await self._learned.scale.require_raw(self, server)
        return stream_reply(chat, request, Completions(self, server, chat, self.streaming).sample)

    def _load_chat(self) -> ChatFormat:
        require_extra("hf", "transformers", "jinja2")
        try:
            return ChatFormat.load(self.tokenizer or self.model)
        except ConfigError as error:
            raise ConfigError(
                f"sending token ids to {self.name} needs the model's tokenizer; "
                f"set tokenizer to its hub id or folder ({error})"
            ) from error
