"""OpenAI, and any server that speaks its chat format."""

import asyncio
import os
from collections.abc import AsyncGenerator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from ...options import Name, options
from ...protocols import Capability
from ...types import Chunk, Request, ScoreRequest
from ..base import Body, Remote
from ..bodies import chat_body, fit_to_openai, merged, reasoning_of, users_fields
from ..policy import check_address, read_key
from ..reply import Event
from ..servers import SERVERS, ServerName, ServerProfile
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
    asking: asyncio.Lock = field(default_factory=asyncio.Lock)


@options
class OpenAI(Remote):
    model: str = ""  # DEFAULT_MODEL at OpenAI; any other server needs one named
    server: ServerName = "auto"  # by the address, else by asking the server
    scores: bool = False  # a server of unknown kind echoes a prompt's log-probs, so it can be the evaluator
    tokenizer: Name | None = None  # a hub id or folder, for scoring; by default `model`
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
        return self.declare(reasoning_of(self.model) != "always", server) | ({Capability.SCORE} if scores else set())

    @property
    def hints(self) -> dict[Capability, str]:
        """For the error that refuses a pairing."""
        return (
            {}
            if self.kind
            else {Capability.SCORE: "or, if the server is vLLM or SGLang, set server=vllm or server=sglang for it"}
        )

    @cached_property
    def _transport(self) -> "Transport":
        from .transport import Transport

        return Transport(self.address, self.key, self.name, self.fault)

    @cached_property
    def _learned(self) -> _Learned:
        return _Learned(self.kind)

    @cached_property
    def _echo(self) -> Echo:
        return Echo(self.tokenizer or self.model, self.name, self.tariff)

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
        body, read = await self._echo.prepare(request)
        return await self.fetch({"model": self.model, **body}, read, len(body["prompt"]) + 1)

    async def aclose(self) -> None:
        if transport := self.__dict__.pop("_transport", None):
            await transport.aclose()

    async def _ask_kind(self) -> ServerProfile:
        """Engines fill omitted sampling fields from the model's own config, and other servers refuse those fields."""
        async with self._learned.asking:
            if not self._learned.server and (owner := await self._transport.owner()) is not None:
                self._learned.server = SERVERS[_OWNERS.get(owner, "generic")]
        return self._learned.server or SERVERS["generic"]

    async def _check_raw(self, server: ServerProfile) -> None:
        async with self._learned.asking:
            if not self._learned.gives_raw_logprobs:
                await check_raw(self, server)
                self._learned.gives_raw_logprobs = True


def _same_origin(first: str, second: str) -> bool:
    return urlsplit(first)[:2] == urlsplit(second)[:2]
