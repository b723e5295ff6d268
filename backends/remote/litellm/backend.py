"""The backend for every provider that LiteLLM knows."""

import os
from contextlib import aclosing
from functools import cached_property, partial
from importlib.util import find_spec

from ...errors import ConfigError, ContextError, OrchestratorError, one_line, require_extra
from ...options import options
from ...protocols import Capability
from ...types import Request
from ..attempt import Batches
from ..base import Remote
from ..bodies import Body, chat_body, drop_sampling, fit_to_deepseek, fit_to_openai, merged, reasoning_of, users_fields
from ..faults import ServerFault, TransientError, UnreachableError, translated
from ..openai import OpenAI
from ..openai.responses import needs_responses
from ..policy import read_key
from ..prices import table_entry
from ..servers import SERVERS, ServerName, effort_switch
from ..state import keep_state
from ..text import quote
from .library import import_litellm, imported, plain_event, streamed_event

_NO_LOGPROBS = ("anthropic", "bedrock", "cohere", "gemini", "groq", "mistral", "ollama", "perplexity", "vertex_ai")
_ENGINES = {"hosted_vllm": SERVERS["vllm"], "openrouter": SERVERS["openrouter"]}
_SELF_HOSTED = ("hosted_vllm", "ollama", "lm_studio", "llamafile", "litellm_proxy", "openai_like")
_NO_KEY = "no-key"  # given none, LiteLLM would send the provider's own key to any address
_SECRET_VARIABLES = ("KEY", "TOKEN", "SECRET", "PASSWORD")
_SECRET_FIELDS = {"api_key", "api_base", "base_url", "headers", "extra_headers", "drop_params", "num_retries"}


@options
class LiteLLM(Remote):
    """Any provider that LiteLLM knows, by its name provider/model."""

    @cached_property
    def listing(self) -> tuple[str | None, str]:
        provider, slash, model = self.model.partition("/")
        return (provider, model) if slash else (table_entry(None, self.model).get("litellm_provider"), self.model)

    @property
    def key(self) -> str | None:
        return read_key(self.api_key_env) if self.api_key_env else None

    @property
    def is_provider(self) -> bool:
        provider = self.listing[0] or ""
        moved = (os.environ.get(f"{provider.upper()}_{name}") for name in ("API_BASE", "BASE_URL"))
        return not (self.base_url or provider.startswith(_SELF_HOSTED) or (provider != "azure" and any(moved)))

    @property
    def is_ollama(self) -> bool:
        return (self.listing[0] or "").startswith("ollama")

    @cached_property
    def declared(self) -> set[Capability]:
        """LiteLLM lists log-probs for providers that give none, and refuses them for some that do."""
        provider, model = self.listing
        expected = not (provider or "").startswith(_NO_LOGPROBS) and reasoning_of(model) != "always"
        logprobs = table_entry(provider, model).get("supports_logprobs", expected)
        if logprobs and self.logprobs is None and provider not in _ENGINES and find_spec("litellm"):
            logprobs = "logprobs" in self._accepted_fields
        server = SERVERS["together"] if provider == "together_ai" else _ENGINES.get(provider or "", SERVERS["generic"])
        return self.declare(logprobs, server)

    @cached_property
    def _accepted_fields(self) -> list[str]:
        provider, model = self.listing
        with translated(partial(self._failure_of, {})):
            return import_litellm().get_supported_openai_params(model, provider) or []

    def require_installed(self) -> None:
        require_extra("litellm", "litellm")

    async def listed_identity(self) -> str | None:
        """LiteLLM lists no server's models, so a server in OpenAI's format is asked as `openai` would ask it."""
        provider, model = self.listing
        is_local_ollama = self.is_ollama and not (self.base_url or os.environ.get("OLLAMA_API_BASE"))
        if not is_local_ollama and not (self.base_url and (provider or "").startswith(("openai", *_SELF_HOSTED))):
            return None
        address = f"{self.base_url}/v1" if self.is_ollama and self.base_url else self.base_url
        server: ServerName = "ollama" if self.is_ollama else "auto"
        twin = OpenAI(model, address, self.api_key_env, server=server, headers=self.headers)
        try:
            return await twin.listed_identity()
        finally:
            await twin.aclose()

    @property
    def hints(self) -> dict[Capability, str]:
        """For the error that refuses a pairing. LiteLLM cannot send token ids, which scoring needs."""
        return {Capability.SCORE: "or use vllm_server in place of litellm"} if self.listing[0] == "hosted_vllm" else {}

    async def request_body(self, request: Request) -> Body:
        """LiteLLM's streams drop the log-probs of tokens without text, so a request for log-probs is not streamed."""
        await imported()
        (provider, model), sampling = self.listing, request.sampling
        if taken := _SECRET_FIELDS & sampling.extra.keys():
            raise ConfigError(
                f"sampling.extra.{min(taken)} is not allowed; use base_url, api_key_env, headers, retries"
            )
        if provider in ("openai", "azure", "groq") and not needs_responses(model):
            request = keep_state(request, SERVERS[provider].knows)
        body = chat_body(self.model, request, stream=not (request.logprobs or request.statistics))
        if server := _ENGINES.get(provider or ""):
            own = server.fields(request, body)
            own |= {"top_k": body.pop("top_k")} if "top_k" in body else {}
            return body | {"extra_body": merged(own, users_fields(sampling))}
        if request.prefix:
            raise ConfigError(f"{self.name} cannot {Capability.PREFIX}")
        if "seed" not in self._accepted_fields:
            del body["seed"]
        if "logprobs" in body and self.logprobs:  # the user knows better than LiteLLM
            body["allowed_openai_params"] = ["logprobs", "top_logprobs"]
        if reasoning_of(model):
            fit_to_openai(body, model, sampling)
        else:
            _fit_to_provider(body, request, provider, model)
        return merged(body, users_fields(sampling))

    async def send(self, body: Body) -> Batches:
        litellm = await imported()
        ours: Body = {"num_retries": 0, "max_retries": 0, "drop_params": False, "timeout": 2 * self.timeout}
        key = self.key or (_NO_KEY if self.base_url else None)
        ours |= {"extra_headers": dict(self.headers)} if self.headers else {}
        with translated(partial(self._failure_of, body)):
            response = await litellm.acompletion(**body, **ours, api_base=self.base_url, api_key=key)
            if not body.get("stream"):
                yield [plain_event(response)]
                return
            async with aclosing(response):
                async for event in response:
                    yield [streamed_event(event, response)]

    def _failure_of(self, body: Body, error: Exception) -> OrchestratorError:
        error = getattr(error, "original_exception", None) or error
        keys = [v for name, v in os.environ.items() if len(v) >= 8 and any(part in name for part in _SECRET_VARIABLES)]
        secrets, said = [*keys, *self.secrets(body)], one_line(error).partition("Traceback (most recent")[0]
        kind, status, line = type(error).__name__, getattr(error, "status_code", None), quote(said, secrets)
        if kind == "ContextWindowExceededError":
            return ContextError(f"{self.name}: {line}")
        if any(sign in said for sign in ("Cannot connect to host", "Connection refused", "Connection error")):
            return UnreachableError(f"cannot reach {self.name}: {line}")
        if isinstance(error, ImportError | TypeError):
            return ConfigError(f"{self.name}: {line}")
        if not isinstance(status, int):
            return TransientError(f"{self.name}: {line}")
        response = getattr(error, "response", None)
        headers = getattr(error, "litellm_response_headers", None) or getattr(response, "headers", None) or {}
        sent = ServerFault.read(getattr(error, "body", None), status)
        fault = ServerFault(status, said, sent.code, sent.param, {name.lower(): v for name, v in headers.items()})
        return self.error_of(fault, secrets, has_key=bool(self.key or self.headers))


def _fit_to_provider(body: Body, request: Request, provider: str | None, model: str) -> None:
    entry, thinking = table_entry(provider, model), request.sampling.thinking
    if body["top_p"] == 1:  # Claude refuses it beside a temperature
        del body["top_p"]
    if provider == "together_ai" and "logprobs" in body:
        body |= SERVERS["together"].with_logprobs
    if provider == "deepseek":
        fit_to_deepseek(body, model, request.sampling)
    if thinking is not None and provider in ("groq", "deepseek", "together_ai"):
        switch = SERVERS[provider.removesuffix("_ai")].thinking(model, thinking)
        body["extra_body"] = {name: request.sampling.extra.get(name, value) for name, value in switch.items()}
    elif thinking or (thinking is False and entry.get("supports_reasoning")):
        body |= effort_switch(model, thinking)
    effort = request.sampling.extra.get("reasoning_effort", body.get("reasoning_effort", "none"))
    thinks = effort != "none" or "thinking" in request.sampling.extra
    if entry.get("supports_sampling_params") is False or (thinks and "claude" in body["model"]):
        drop_sampling(body, body["model"])
