"""Every other provider, through LiteLLM."""

import asyncio
import atexit
import concurrent.futures
import os
import sys
from collections.abc import AsyncGenerator, Iterator, Mapping, Sequence
from contextlib import aclosing, contextmanager
from functools import cache, cached_property
from typing import Any

from ..errors import ConfigError, ContextError, OrchestratorError, one_line, require_extra
from ..options import options
from ..protocols import Capability
from ..types import Request
from .base import Body, Remote
from .bodies import chat_body, drop_sampling, fit_to_openai, merged, reasoning_of, users_fields
from .faults import TransientError, UnreachableError, redact
from .policy import read_key
from .prices import table_entry
from .reply import Event
from .servers import SERVERS

_OFFLINE = {  # or LiteLLM fetches tables from the internet, and reads whatever .env file it finds
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
    "LITELLM_MODE": "PRODUCTION",
}
_NO_LOGPROBS = ("anthropic", "bedrock", "cohere", "gemini", "groq", "mistral", "ollama", "perplexity", "vertex_ai")
_ENGINES = {"hosted_vllm": SERVERS["vllm"], "openrouter": SERVERS["openrouter"]}
_NO_KEY = "no-key"  # given none, LiteLLM would send the provider's own key to any address
_SECRET_VARIABLES = ("KEY", "TOKEN", "SECRET", "PASSWORD")
_SECRET_FIELDS = {"api_key", "api_base", "base_url", "headers", "extra_headers", "drop_params", "num_retries"}


@options
class LiteLLM(Remote):
    @cached_property
    def listing(self) -> tuple[str | None, str]:
        provider, slash, model = self.model.partition("/")
        return (provider, model) if slash else (table_entry(None, self.model).get("litellm_provider"), self.model)

    @property
    def key(self) -> str | None:
        return read_key(self.api_key_env) if self.api_key_env else None

    @cached_property
    def capabilities(self) -> set[Capability]:
        require_extra("litellm", "litellm")
        provider, model = self.listing
        expected = not (provider or "").startswith(_NO_LOGPROBS) and reasoning_of(model) != "always"
        logprobs = table_entry(provider, model).get("supports_logprobs", expected)
        return self.declare(logprobs, _ENGINES.get(provider or "", SERVERS["generic"]))

    @property
    def hints(self) -> dict[Capability, str]:
        """For the error that refuses a pairing. LiteLLM cannot send token ids, which scoring needs."""
        return {Capability.SCORE: "or use vllm_server in place of litellm"} if self.listing[0] == "hosted_vllm" else {}

    async def request_body(self, request: Request) -> Body:
        """LiteLLM's streams drop the log-probs of tokens without text, so a request for log-probs is not streamed."""
        litellm = await _imported()
        (provider, model), sampling = self.listing, request.sampling
        if taken := _SECRET_FIELDS & sampling.extra.keys():
            raise ConfigError(f"sampling.extra.{min(taken)} is not allowed; use base_url, api_key_env and retries")
        body = chat_body(self.model, request, stream=not (request.logprobs or request.statistics))
        if server := _ENGINES.get(provider or ""):
            own = server.fields(request, body)
            own |= {"top_k": body.pop("top_k")} if "top_k" in body else {}
            return body | {"extra_body": merged(own, users_fields(sampling))}
        if request.prefix:
            raise ConfigError(f"{self.name} cannot {Capability.PREFIX}")
        with self._translated():
            if "seed" not in (litellm.get_supported_openai_params(model, provider) or ()):
                del body["seed"]
        if reasoning_of(model):
            fit_to_openai(body, model, sampling)
        else:
            _fit_to_provider(body, request, table_entry(provider, model))
        return merged(body, users_fields(sampling))

    async def send(self, body: Body) -> AsyncGenerator[Sequence[Event], None]:
        litellm = await _imported()
        ours = {"num_retries": 0, "max_retries": 0, "drop_params": False, "timeout": 2 * self.timeout}
        key = self.key or (_NO_KEY if self.base_url else None)
        with self._translated():
            response = await litellm.acompletion(**body, **ours, api_base=self.base_url, api_key=key)
            if not body.get("stream"):
                yield [_plain(response)]
                return
            async with aclosing(response):
                async for event in response:
                    yield [_streamed(event, response)]

    @contextmanager
    def _translated(self) -> Iterator[None]:
        """LiteLLM's errors can quote keys and whole requests, so none is kept as a cause."""
        try:
            yield
        except OrchestratorError:
            raise
        except Exception as error:
            raise self._fault_of(getattr(error, "original_exception", None) or error) from None

    def _fault_of(self, error: Exception) -> OrchestratorError:
        keys = [v for name, v in os.environ.items() if len(v) >= 8 and any(part in name for part in _SECRET_VARIABLES)]
        said = redact(one_line(error).partition("Traceback (most recent")[0], self.key, *keys)
        kind, status = type(error).__name__, getattr(error, "status_code", None)
        if kind == "ContextWindowExceededError":
            return ContextError(f"{self.name}: {said[:400]}")
        if any(sign in said for sign in ("Cannot connect to host", "Connection refused", "Connection error")):
            return UnreachableError(f"cannot reach {self.name}: {said[:400]}")
        if isinstance(error, ImportError | TypeError):
            return ConfigError(f"{self.name}: {said[:400]}")
        if not isinstance(status, int):
            return TransientError(f"{self.name}: {said[:400]}")
        headers = getattr(error, "litellm_response_headers", None) or getattr(
            getattr(error, "response", None), "headers", None
        )
        return self.fault(status, said, headers and {name.lower(): value for name, value in headers.items()})


def _fit_to_provider(body: Body, request: Request, entry: Mapping[str, Any]) -> None:
    if body["top_p"] == 1:  # Claude refuses it beside a temperature
        del body["top_p"]
    thinking = request.sampling.thinking
    if thinking or (thinking is False and entry.get("supports_reasoning")):
        body["reasoning_effort"] = "medium" if thinking else "none"
    effort = request.sampling.extra.get("reasoning_effort", body.get("reasoning_effort", "none"))
    thinks = effort != "none" or "thinking" in request.sampling.extra
    if entry.get("supports_sampling_params") is False or (thinks and "claude" in body["model"]):
        drop_sampling(body, body["model"])


def _plain(response: Any) -> Event:
    """LiteLLM turns a finish reason that it does not know, such as abort, into stop."""
    event: dict[str, Any] = response.model_dump(warnings=False)
    for choice in event.get("choices") or ():
        native = (choice.get("provider_specific_fields") or {}).get("native_finish_reason")
        choice["finish_reason"] = native if native in ("abort", "error") else choice.get("finish_reason")
    return event


def _streamed(event: Any, stream: Any) -> Event:
    """It also makes up a stop for a stream that had no finish reason, and a count for one that had no usage."""
    plain = dict(_plain(event))
    sent = stream.received_finish_reason or stream.intermittent_finish_reason
    if getattr(stream, "uses_openai_chat_stream", False) and not getattr(stream, "received_any_finish_reason", True):
        sent = None
    if plain.get("usage") and not any(getattr(chunk, "usage", None) for chunk in stream.chunks):
        del plain["usage"]
    for choice in plain.get("choices") or ():
        if choice["finish_reason"] and sent in (None, "abort", "error"):
            choice["finish_reason"] = sent
    return plain


async def _imported() -> Any:
    """The first import takes seconds, for which other work should not wait."""
    return _litellm() if _litellm.cache_info().currsize else await _import()


async def _import() -> Any:
    litellm = await asyncio.to_thread(_litellm)
    _close_at_exit(litellm, asyncio.get_running_loop())
    return litellm


@cache
def _close_at_exit(litellm: Any, loop: asyncio.AbstractEventLoop) -> None:
    """Ahead of LiteLLM's own handler, which closes the connections on the wrong loop and so prints warnings."""

    @atexit.register
    def close() -> None:
        if loop.is_running():
            concurrent.futures.wait([asyncio.run_coroutine_threadsafe(litellm.close_litellm_async_clients(), loop)], 1)


@cache
def _litellm() -> Any:
    require_extra("litellm", "litellm")
    for name, value in _OFFLINE.items():
        os.environ.setdefault(name, value)
    import litellm

    litellm.suppress_debug_info = True  # it would print to stdout
    litellm.disable_hf_tokenizer_download = True
    litellm.REPEATED_STREAMING_CHUNK_LIMIT = sys.maxsize  # a chain that loops must end by length, not be redrawn
    return litellm
