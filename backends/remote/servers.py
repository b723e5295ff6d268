"""How the servers that speak OpenAI's format differ."""

import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from ..errors import ConfigError
from ..protocols import Capability
from ..types import Request
from .bodies import Body
from .state import REASONING_ITEMS

ServerName = Literal[
    "auto", "generic", "vllm", "sglang", "llamacpp", "ollama",
    "openai", "azure", "deepseek", "fireworks", "gemini", "groq", "openrouter", "together",
]  # fmt: skip

_NEVER_OFF = re.compile(r"gpt-oss|gemini-(2\.5-pro|[3-9])")  # they refuse the effort "none"


def _template_switch(model: str, on: bool) -> Body:
    return {"chat_template_kwargs": {"enable_thinking": on, "thinking": on}}


def _reasoning_switch(model: str, on: bool) -> Body:
    return {"reasoning": {"enabled": on}}


def effort_switch(model: str, on: bool) -> Body:
    return {"reasoning_effort": "medium" if on else "low" if _NEVER_OFF.search(model) else "none"}


def _groq_switch(model: str, on: bool) -> Body:
    """Each family has values of its own, and other models refuse the field."""
    if "qwen3" in model.lower():
        return {"reasoning_effort": "default" if on else "none"}
    return effort_switch(model, on) if "gpt-oss" in model else {}


@dataclass(frozen=True)
class ServerProfile:
    address: str = ""  # where it is unless base_url says otherwise
    key_env: str | None = None  # the provider's own variable, whose key goes to `address` only
    provider: str = "openai"  # in LiteLLM's table of prices
    hosts: str = ""  # a pattern for the provider's host names
    is_openai: bool = False  # it has OpenAI's own models and rules
    known_state: Collection[str] | None = None  # the only provider state that it accepts in a message
    refuses: Collection[str] = ()  # standard request fields
    gives_logprobs: bool = True
    always: Mapping[str, Any] = field(default_factory=dict)  # such as neutral values for the server's own defaults
    with_logprobs: Mapping[str, Any] = field(default_factory=dict)
    thinking: Callable[[str, bool], Body] = _template_switch  # the fields that turn a model's thinking on or off
    top_logprobs: int | None = None  # to ask for when only the sampled token's is needed
    lists_top_20: bool = True
    parser_drops_logprobs: bool = False  # from a stream, while it reads tool calls or JSON
    scores: bool = False
    continues: bool = False
    takes_token_ids: bool = False  # at /completions, and says which it sampled
    may_temper: bool = False  # a setting of the server makes its log-probs those after temperature

    def fields(self, request: Request, body: Body) -> Body:
        """Those of this server's own that `request` calls for. A prefix joins the messages of `body`."""
        fields = {name: value for name, value in self.always.items() if name not in body}
        if request.sampling.thinking is not None:
            fields |= self.thinking(body["model"], request.sampling.thinking)
        if "logprobs" in body:
            fields |= self.with_logprobs
        if request.prefix:
            if not self.continues:
                raise ConfigError(f"{body['model']} cannot {Capability.PREFIX} on this server")
            body["messages"].append({"role": "assistant", "content": request.prefix})
            fields |= {"continue_final_message": True, "add_generation_prompt": False}
        return fields

    def knows(self, state: str) -> bool:
        """Whether a chat request may have this field of provider state."""
        return state != REASONING_ITEMS if self.known_state is None else state in self.known_state


_NEUTRAL = {"min_p": 0.0, "repetition_penalty": 1.0, "presence_penalty": 0.0, "frequency_penalty": 0.0}

SERVERS = {
    "generic": ServerProfile(),
    "openai": ServerProfile(
        "https://api.openai.com/v1", "OPENAI_API_KEY", hosts=r"(\w+\.)?api\.openai\.com", is_openai=True, known_state=()
    ),
    "azure": ServerProfile(
        key_env="AZURE_OPENAI_API_KEY",
        provider="azure",
        hosts=r".+\.(openai|cognitiveservices)\.azure\.com",
        is_openai=True,
        known_state=(),
    ),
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
    "ollama": ServerProfile("http://localhost:11434/v1", provider="ollama", thinking=effort_switch),
    "fireworks": ServerProfile(
        "https://api.fireworks.ai/inference/v1",
        "FIREWORKS_API_KEY",
        "fireworks_ai",
        r"api\.fireworks\.ai",
        thinking=effort_switch,
        lists_top_20=False,
        scores=True,
    ),
    "openrouter": ServerProfile(
        "https://openrouter.ai/api/v1",
        "OPENROUTER_API_KEY",
        "openrouter",
        r"openrouter\.ai",
        with_logprobs={"provider": {"require_parameters": True}},  # or it routes to hosts that ignore the field
        thinking=_reasoning_switch,
    ),
    "together": ServerProfile(
        "https://api.together.ai/v1",
        "TOGETHER_API_KEY",
        "together_ai",
        r"api\.together\.(ai|xyz)",
        with_logprobs={"logprobs": 1},  # a number of tokens, not a switch
        thinking=_reasoning_switch,
        lists_top_20=False,
    ),
    "deepseek": ServerProfile(
        "https://api.deepseek.com/v1",
        "DEEPSEEK_API_KEY",
        "deepseek",
        r"api\.deepseek\.com",
        thinking=lambda model, on: {"thinking": {"type": "enabled" if on else "disabled"}},
    ),
    "groq": ServerProfile(
        "https://api.groq.com/openai/v1",
        "GROQ_API_KEY",
        "groq",
        r"api\.groq\.com",
        known_state=("reasoning",),
        gives_logprobs=False,
        thinking=_groq_switch,
    ),
    "gemini": ServerProfile(
        "https://generativelanguage.googleapis.com/v1beta/openai",
        "GEMINI_API_KEY",
        "gemini",
        r"generativelanguage\.googleapis\.com",
        known_state=("extra_content",),
        gives_logprobs=False,
        refuses=("seed",),
        thinking=effort_switch,
    ),
}
