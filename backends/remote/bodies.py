"""A request in OpenAI's chat format, and what OpenAI's own models accept of it."""

import logging
import re
from collections.abc import Mapping
from functools import cache
from typing import Any, Literal

from ..errors import ConfigError, NoLogprobsError
from ..types import TOP_LOGPROBS, Request, Sampling
from .logprobs import ADVICE

Body = dict[str, Any]

LIMIT_FIELDS = {"max_tokens", "max_completion_tokens", "max_output_tokens"}
_ALWAYS_REASONS = re.compile(
    r"o\d(-|$)|gpt-5(-(?!chat)|$)|gpt-6\.[12]-sol|gpt-[5-9].*-(astra|rosalind|pro|codex|cyber|chat-latest)"
    r"|gpt-daybreak|codex-mini"
)
_CAN_REASON = re.compile(r"gpt-(5\.\d|[6-9])")
_SEEDS = 2**31  # llama.cpp and others read 32 bits
_OURS = {"model", "messages", "n", "stream", "stream_options", "logprobs", "top_logprobs"}


def chat_body(model: str, request: Request, stream: bool, top_logprobs: int | None = None) -> Body:
    """One request per chain: servers refuse or ignore `n`, and one hang-up would end all n."""
    messages = [message.to_dict() for message in request.messages]
    body = {"model": model, "messages": messages} | sampling_fields(request, stream)
    wants_logprobs = request.logprobs or request.statistics
    optional = {
        "logprobs": wants_logprobs,
        "top_logprobs": wants_logprobs and (TOP_LOGPROBS if request.statistics else top_logprobs),
        "tools": list(request.tools),
        "tool_choice": request.tool_choice,
        "response_format": request.response_format,
    }
    return body | {name: value for name, value in optional.items() if value}


def sampling_fields(request: Request, stream: bool) -> Body:
    """Those that chat and plain completions have in common."""
    sampling = request.sampling
    always = {
        "temperature": sampling.temperature,
        "top_p": sampling.top_p,
        "max_tokens": sampling.max_tokens,
        "seed": request.seed % _SEEDS,
    }
    optional = {"top_k": sampling.top_k, "stream": stream, "stream_options": stream and {"include_usage": True}}
    return always | {name: value for name, value in optional.items() if value}


def token_limit(body: Body, request: Request) -> int:
    """`sampling.extra` may have raised it."""
    sent = [limit for name in LIMIT_FIELDS if isinstance(limit := body.get(name), int)]
    return max([request.sampling.max_tokens, *sent])


def merged(body: Mapping[str, Any], extra: Mapping[str, Any]) -> Body:
    """`extra` wins; objects such as `chat_template_kwargs` keep the keys it does not name."""
    result = dict(body)
    for name, value in extra.items():
        both = isinstance(value, Mapping) and isinstance(body.get(name), Mapping)
        result[name] = merged(body[name], value) if both else value
    return result


def users_fields(sampling: Sampling) -> Mapping[str, Any]:
    if taken := _OURS & sampling.extra.keys():
        raise ConfigError(f"sampling.extra.{min(taken)} is set by the backend itself; leave it out")
    return sampling.extra


def reasoning_of(model: str) -> Literal["always", "optional"] | None:
    """For OpenAI's reasoning models. They take a temperature and give log-probs only while reasoning is off."""
    name = model.removeprefix("ft:").rpartition("/")[2]
    return "always" if _ALWAYS_REASONS.match(name) else "optional" if _CAN_REASON.match(name) else None


def fit_to_openai(body: Body, model: str, sampling: Sampling) -> None:
    """Reasoning is off unless asked for, whatever the strategy, so that strategies are compared on like chains."""
    if "top_k" in body:
        raise ConfigError(f"{model} has no top_k; leave sampling.top_k at 0")
    body["max_completion_tokens"] = body.pop("max_tokens")
    if body["top_p"] == 1:  # some models refuse even their default
        del body["top_p"]
    if not (reasoning := reasoning_of(model)):
        return
    is_off = reasoning == "optional" and not sampling.thinking
    is_on = sampling.thinking and "-pro" not in model  # those accept only efforts of their own
    effort = sampling.extra.get("reasoning_effort", "none" if is_off else "medium" if is_on else None)
    if effort:
        body["reasoning_effort"] = effort
    if effort != "none":
        if "logprobs" in body:
            raise NoLogprobsError(f"{model} gives no log-probs while it reasons; turn its thinking off, or {ADVICE}")
        drop_sampling(body, model)


def fit_to_deepseek(body: Body, model: str, sampling: Sampling) -> None:
    """Its models think unless told not to, and ignore a temperature while they do."""
    thinks = model != "deepseek-chat" if sampling.thinking is None else sampling.thinking
    if thinks and sampling.extra.get("thinking") != {"type": "disabled"}:
        drop_sampling(body, model)


def drop_sampling(body: Body, model: str) -> None:
    """For a model that refuses these fields. Greedy decoding and judging become one sample at its own temperature."""
    body.pop("top_p", None)
    body.pop("top_k", None)
    if body.pop("temperature", 1) != 1:
        _warn_once(f"{model} takes no temperature or top_p in this mode, so it samples with its own, even for greedy")


@cache
def _warn_once(message: str) -> None:
    logging.getLogger("orchestrator").warning(message)
