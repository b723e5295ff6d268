"""From a request to a problem, and a view of the orchestrator with that request's settings."""

import secrets
from dataclasses import dataclass, replace
from typing import Any

from ..backends import HF, Replay, Sampling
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
        _check_limit("k", k, max(settings.limits.k, settings.k))
        changes: dict[str, Any] = {
            "strategy": catalog.strategy(strategy),
            "answer": catalog.answer(request.answer or DEFAULT),
            "k": k,
            "seed": next(seed for seed in (request.seed, settings.seed, secrets.randbits(48)) if seed is not None),
            "sampling": _sampling(request, settings),
        }
        return cls(request, _problem(request), orchestrator.replace(**changes), strategy)


def _problem(request: ChatRequest) -> Problem:
    return Problem(
        [turn.model_dump() for turn in request.messages],
        tuple(tool.model_dump(exclude_none=True) for tool in request.tools),
        request.tool_choice if request.tools or request.tool_choice not in ("auto", "none") else None,
        request.response_format,
        request.parallel_tool_calls,
    )


def _sampling(request: ChatRequest, settings: ServeSettings) -> Sampling:
    default = settings.sampling
    for name in ("max_tokens", "max_completion_tokens"):
        _check_limit(name, getattr(request, name) or 1, max(settings.limits.max_tokens, default.max_tokens))
    extra = {name: value for name in PROVIDER_FIELDS if (value := getattr(request, name))}
    if extra and any(isinstance(generator, HF | Replay) for generator in (settings.generator, *settings.escalate)):
        raise refusal(next(iter(extra)), "this server's generator cannot honour the field", "unsupported_parameter")
    # A zero that was sent takes back the server's own penalty.
    kept = {name: value for name, value in default.extra.items() if name not in request.model_fields_set}
    asked: dict[str, Any] = {
        "temperature": request.temperature,
        "top_p": 1e-9 if request.top_p == 0 else request.top_p,  # either keeps only the likeliest token
        "top_k": request.top_k and max(request.top_k, 0),
        "max_tokens": request.max_completion_tokens or request.max_tokens,
        "extra": kept | extra,
        "stop": (*default.stop, *request.stop),
    }
    return replace(default, **{name: value for name, value in asked.items() if value is not None})


def _check_limit(param: str, value: int, limit: int) -> None:
    if not 1 <= value <= limit:
        raise refusal(param, f"should be from 1 to {limit} on this server", "limit_exceeded")
