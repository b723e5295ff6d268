"""OpenAI, and any server that speaks its chat format."""

import asyncio
import os
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from ...chat.format import ChatFormat
from ...chat.sampling import stream_reply
from ...errors import ConfigError, require_extra
from ...once import Once
from ...options import Name, options
from ...protocols import Capability
from ...types import Chunk, Request, ScoreRequest
from ..base import Body, Remote
from ..bodies import chat_body, fit_to_openai, merged, reasoning_of, users_fields
from ..identity import listed_identity
from ..policy import check_address, read_key
from ..reply import Event
from ..servers import SERVERS, ServerName, ServerProfile
from .completions import Completions
from .echo import Echo
from .scale import check_raw

if TYPE_CHECKING:
    from .transport import Transport

DEFAULT_MODEL = "gpt-6-luna"
_OWNERS = {"vllm": "vllm", "sglang": "sglang", "llamacpp": "llamacpp", "library": "ollama"}


@dataclass
class _Learned:
    """What the server has shown of itself."""

    server: ServerProfile | None = None
    gives_raw_logprobs: bool = False
    listing: list[Event] | None = None  # of its models
    chat: Once[ChatFormat] = field(default_factory=Once)
    asking: asyncio.Lock = field(default_factory=asyncio.Lock)


@options
class OpenAI(Remote):
    model: str = ""  # DEFAULT_MODEL at OpenAI; any other server needs one named
    server: ServerName = "auto"  # by the address, else by asking the server
    scores: bool = False  # a server of unknown kind echoes a prompt's log-probs, so it can be the evaluator
    tokenizer: Name | None = None  # a hub id or folder, for scoring and forks; by default `model`
    streaming: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.base_url and self.server in ("auto", "openai") and (other := os.environ.get("OPENAI_BASE_URL")):
            object.__setattr__(self, "base_url", check_address(other))
        if not self.base_url and self.server == "generic":
            raise ValueError("server=generic needs a base_url")
        if not self.model and self.server not in ("auto", "openai"):
            raise ValueError(f"name the model that the {self.server} server is to run, with the key model")
        object.__setattr__(self, "model", self.model or DEFAULT_MODEL)

    @cached_property
    def kind(self) -> ServerProfile | None:
        """As far as the config tells."""
        if self.server != "auto" or not self.base_url:
            return SERVERS["openai" if self.server == "auto" else self.server]
        return next((s for s in SERVERS.values() if s.key_env and _same_origin(s.address, self.base_url)), None)

    @property
    def address(self) -> str:
        return self.base_url or (self.kind or SERVERS["openai"]).address

    @property
    def key(self) -> str | None:
        own = self.kind.key_env if self.kind and _same_origin(self.kind.address, self.address) else None
        return read_key(variable) if (variable := self.api_key_env or own) else None

    @property
    def listing(self) -> tuple[str, str]:
        return (self.kind or SERVERS["openai"]).provider, self.model

    @cached_property
    def capabilities(self) -> set[Capability]:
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
    def _transport(self) -> "Transport":
        from .transport import Transport

        return Transport(self.address, self.key, self.name, self.fault)

    @cached_property
    def _learned(self) -> _Learned:
        return _Learned(self.kind)

    async def stream(self, request: Request) -> AsyncGenerator[Chunk, None]:
        chunks = await self._by_token_ids(request) if request.token_ids else Remote.stream(self, request)
        async with aclosing(chunks):
            async for chunk in chunks:
                yield chunk

    async def request_body(self, request: Request) -> Body:
        server, sampling = self._learned.server or await self._ask_kind(), request.sampling
        is_parsed = server.parser_drops_logprobs and bool(request.tools or request.response_format)
        stream = self.streaming and not (is_parsed and (request.logprobs or request.statistics))
        body = chat_body(self.model, request, stream, server.top_logprobs)
        if server is SERVERS["openai"] or (server is SERVERS["generic"] and reasoning_of(self.model)):
            fit_to_openai(body, self.model, sampling)
            request = replace(request, sampling=replace(sampling, thinking=None))
        if "logprobs" in body and server.may_temper and not self._learned.gives_raw_logprobs:
            await self._check_raw(server)
        return merged(body | server.fields(request, body), users_fields(sampling))

    def send(self, body: Body) -> AsyncGenerator[Sequence[Event], None]:
        return self._transport.post("completions" if "prompt" in body else "chat/completions", body)

    async def score(self, request: ScoreRequest) -> Chunk:
        body, read = Echo(await self._learned.chat.get(self._load_chat), self.name, self.tariff).prepare(request)
        return await self.fetch({"model": self.model, **body}, read, len(body["prompt"]) + 1)

    async def served_identity(self) -> str | None:
        """From the server's listing where that tells. It is asked afresh, since the server may have been restarted."""
        self._learned.listing = None
        listing, server = await self._listing(), self.kind or await self._ask_kind()
        engine = next(name for name, profile in SERVERS.items() if profile is server)
        listed = await listed_identity(self.model, listing, engine, self._transport.get)
        return listed or await Remote.served_identity(self)

    @property
    def is_provider(self) -> bool:
        return bool(self.kind and self.kind.key_env and _same_origin(self.kind.address, self.address))

    async def aclose(self) -> None:
        if transport := self.__dict__.pop("_transport", None):
            await transport.aclose()

    async def _by_token_ids(self, request: Request) -> AsyncGenerator[Chunk, None]:
        server = self.kind
        if not server or not server.takes_token_ids:
            raise ConfigError(f"{self.name} cannot {Capability.FORK}")
        chat = await self._learned.chat.get(self._load_chat)
        for model in await self._listing():
            if model.get("id") == self.model and isinstance(window := model.get("max_model_len"), int):
                chat.context = window
        if server.may_temper:
            await self._check_raw(server)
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

    async def _listing(self) -> list[Event]:
        """Asked for once. Empty while the server is down."""
        async with self._learned.asking:
            if self._learned.listing is None:
                self._learned.listing = await self._transport.models()
        return self._learned.listing or []

    async def _ask_kind(self) -> ServerProfile:
        """Engines fill omitted sampling fields from the model's own config, and other servers refuse those fields."""
        owner = next((str(model.get("owned_by")) for model in await self._listing()), "")
        server = SERVERS[_OWNERS.get(owner, "generic")]  # self-hosted engines give their own name
        if self._learned.listing is not None:
            self._learned.server = server
        return server

    async def _check_raw(self, server: ServerProfile) -> None:
        async with self._learned.asking:
            if not self._learned.gives_raw_logprobs:
                await check_raw(self, server)
                self._learned.gives_raw_logprobs = True


def _same_origin(first: str, second: str) -> bool:
    return urlsplit(first)[:2] == urlsplit(second)[:2]
