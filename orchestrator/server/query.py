"""From a request to a problem, and a view of the orchestrator with that request's settings."""

import secrets
from dataclasses import dataclass, replace
from typing import Any

from ..backends import HF, VLLM, Capability, Replay, Sampling, capabilities, offered_tools
from ..backends.remote.bodies import merged
from ..core import Orchestrator
from ..records.problem import Problem
from .catalog import DEFAULT, Catalog
from .errors import refusal
from .schema import PROVIDER_FIELDS, ChatRequest
from .settings import ServeSettings


@dataclass(frozen=True)
class Query:
    request: ChatRequest
    problem: Problem
    view: Orchestrator
    strategy: str  # its name in the catalog

    @classmethod
    def of(cls, request: ChatRequest, orchestrator: Orchestrator, settings: ServeSettings, catalog: Catalog) -> "Query":
        strategy, k = catalog.model(request.model)
        strategy = request.strategy or strategy
        k = next(value for value in (request.k, k, settings.k) if value is not None)
        if not 1 <= k <= settings.most_chains:
            raise refusal("k", f"should be from 1 to {settings.most_chains} on this server", "limit_exceeded")
        changes: dict[str, Any] = {
            "strategy": catalog.strategy(strategy),
            "answer": catalog.answer(request.answer or DEFAULT),
            "k": k,
            "seed": next(seed for seed in (request.seed, settings.seed, secrets.randbits(48)) if seed is not None),
            "sampling": _sampling(request, settings, is_alias=bool(catalog.alias(request.model))),
        }
        return cls(request, _problem(request, settings), orchestrator.replace(**changes), strategy)


def _problem(request: ChatRequest, settings: ServeSettings) -> Problem:
    tools, choice = [tool.model_dump(exclude_none=True) for tool in request.tools], request.tool_choice
    match choice:
        case {"type": "allowed_tools", "allowed_tools": {"mode": mode, "tools": [*allowed]}}:
            names = [tool["function"]["name"] for tool in offered_tools(allowed, None)[0]]
            tools, choice = [tool for tool in tools if tool["function"]["name"] in names], mode
    problem = Problem(
        [turn.model_dump() for turn in request.messages],
        tools,
        choice if tools or choice not in ("auto", "none") else None,
        request.response_format,
        request.parallel_tool_calls,
    )
    images = [image["url"] for message in problem.messages for image in message.images]
    if not all(url.startswith(("https://", "http://", "data:")) for url in images):  # some servers would read a file
        raise refusal("image_url", "should be an http, https or data URL")
    for param, value, capability, advice in (
        ("tools", tools, Capability.TOOLS, ""),
        ("image_url", images, Capability.IMAGES, ""),
        ("messages", problem.prefill, Capability.PREFIX, ", so the last message cannot be an assistant prefill"),
    ):
        if value and any(capability not in capabilities(generator) for generator in settings.generators):
            raise refusal(param, f"this server's generator cannot {capability}{advice}", "unsupported_parameter")
    return problem


def _sampling(request: ChatRequest, settings: ServeSettings, is_alias: bool) -> Sampling:
    default = settings.sampling
    thinking, extra = _provider_fields(request, settings, is_alias)
    # A neutral value that was sent takes back the server's own.
    taken_back = request.model_fields_set & PROVIDER_FIELDS.keys()
    kept = {name: value for name, value in default.extra.items() if name not in taken_back}
    ceiling = request.max_completion_tokens or request.max_tokens
    asked: dict[str, Any] = {
        "temperature": request.temperature,
        "top_p": 1e-9 if request.top_p == 0 else request.top_p,  # either keeps only the likeliest token
        "top_k": request.top_k and max(request.top_k, 0),
        "max_tokens": ceiling and min(ceiling, max(settings.limits.max_tokens, default.max_tokens)),
        "thinking": thinking,
        "extra": merged(kept, extra),
        "stop": (*default.stop, *request.stop),
    }
    return replace(default, **{name: value for name, value in asked.items() if value is not None})


def _provider_fields(
    request: ChatRequest, settings: ServeSettings, is_alias: bool
) -> tuple[bool | None, dict[str, Any]]:
    """Whether to think, and the fields that go to the backend as they are."""
    extra = {name: value for name, neutral in PROVIDER_FIELDS.items() if (value := getattr(request, name)) != neutral}
    variables, thinking = dict(request.chat_template_kwargs), None
    if is_alias:  # clients set it by themselves, for the model that they think they call
        extra.pop("verbosity", None)
    is_local = any(isinstance(generator, HF | VLLM) for generator in settings.generators)
    if (effort := request.reasoning_effort) and (is_local or (is_alias and effort == "none")):
        thinking = extra.pop("reasoning_effort") != "none"
        variables = {"reasoning_effort": effort} | variables if thinking else variables
    thinking = variables.pop("enable_thinking", variables.pop("thinking", thinking))
    if extra and any(isinstance(generator, HF | Replay) for generator in settings.generators):
        raise refusal(next(iter(extra)), "this server's generator cannot honour the field", "unsupported_parameter")
    return thinking, extra | ({"chat_template_kwargs": variables} if variables else {})
