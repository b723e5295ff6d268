"""How the servers that speak OpenAI's format differ."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from ..errors import ConfigError
from ..protocols import Capability
from ..types import Request

ServerName = Literal["auto", "generic", "openai", "vllm", "sglang", "llamacpp", "ollama", "fireworks", "openrouter"]


def _template_switch(on: bool) -> dict[str, Any]:
    return {"chat_template_kwargs": {"enable_thinking": on, "thinking": on}}


def _effort_switch(on: bool) -> dict[str, Any]:
    return {"reasoning_effort": "medium" if on else "none"}


@dataclass(frozen=True)
class ServerProfile:
    address: str = ""  # where it is unless base_url says otherwise
    key_env: str | None = None  # the provider's own variable, whose key goes to `address` only
    provider: str = "openai"  # in LiteLLM's table of prices
    always: Mapping[str, Any] = field(default_factory=dict)  # such as neutral values for the server's own defaults
    with_logprobs: Mapping[str, Any] = field(default_factory=dict)
    thinking: Callable[[bool], dict[str, Any]] = _template_switch
    top_logprobs: int | None = None  # to ask for when only the sampled token's is needed
    lists_top_20: bool = True
    parser_drops_logprobs: bool = False  # from a stream, while it reads tool calls or JSON
    scores: bool = False
    continues: bool = False
    takes_token_ids: bool = False  # at /completions, and says which it sampled
    may_temper: bool = False  # a setting of the server makes its log-probs those after temperature

    def fields(self, request: Request, body: dict[str, Any]) -> dict[str, Any]:
        """Those of this server's own that `request` calls for. A prefix joins the messages of `body`."""
        fields = {name: value for name, value in self.always.items() if name not in body}
        if request.sampling.thinking is not None:
            fields |= self.thinking(request.sampling.thinking)
        if "logprobs" in body:
            fields |= self.with_logprobs
        if request.prefix:
            if not self.continues:
                raise ConfigError(f"{body['model']} cannot {Capability.PREFIX} on this server")
            body["messages"].append({"role": "assistant", "content": request.prefix})
            fields |= {"continue_final_message": True, "add_generation_prompt": False}
        return fields


_NEUTRAL = {"min_p": 0.0, "repetition_penalty": 1.0, "presence_penalty": 0.0, "frequency_penalty": 0.0}

SERVERS = {
    "generic": ServerProfile(),
    "openai": ServerProfile("https://api.openai.com/v1", "OPENAI_API_KEY"),
    "vllm": ServerProfile(
        "http://localhost:8000/v1",
        provider="hosted_vllm",
        always={"top_k": 0, **_NEUTRAL},
        scores=True,
        continues=True,
        takes_token_ids=True,
        may_temper=True,
    ),
    "sglang": ServerProfile(
        "http://localhost:30000/v1",
        provider="sglang",
        always={"top_k": -1, **_NEUTRAL},
        top_logprobs=1,
        scores=True,
        continues=True,
        takes_token_ids=True,
        may_temper=True,
    ),
    "llamacpp": ServerProfile(
        "http://localhost:8080/v1",
        provider="llamacpp",
        # Its parser of thinking would hold back tokens, and their log-probs are lost with them.
        always={"top_k": 0, "min_p": 0.0, "repeat_penalty": 1.0, "reasoning_format": "none"},
        top_logprobs=1,
        parser_drops_logprobs=True,
        takes_token_ids=True,
    ),
    "ollama": ServerProfile("http://localhost:11434/v1", provider="ollama", thinking=_effort_switch),
    "fireworks": ServerProfile(
        "https://api.fireworks.ai/inference/v1",
        "FIREWORKS_API_KEY",
        "fireworks_ai",
        thinking=_effort_switch,
        lists_top_20=False,
        scores=True,
    ),
    "openrouter": ServerProfile(
        "https://openrouter.ai/api/v1",
        "OPENROUTER_API_KEY",
        "openrouter",
        with_logprobs={"provider": {"require_parameters": True}},  # or it routes to hosts that ignore the field
        thinking=lambda on: {"reasoning": {"enabled": on}},
    ),
}
