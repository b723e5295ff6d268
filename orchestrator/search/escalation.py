"""Takes a question to the next, stronger generator only while the answer stays in doubt."""

from collections.abc import Sequence
from dataclasses import replace

from ..backends import NoLogprobsError, name_of
from ..records.problem import Problem
from ..records.result import Result, Usage
from ..records.trace import Trace
from ..strategies import Auto
from .loop import Search
from .roles import Roles
from .telemetry import span


async def climb(problem: Problem, tiers: Sequence[Roles], trace: Trace, given: Sequence[str] | None = None) -> Result:
    """Each generator has a pool of its own, so scores are never compared across them: the last answer stands."""
    settings, usage = tiers[0].settings, Usage()
    kept: Result | None = None
    for tier, roles in enumerate(tiers):
        if tier:
            trace.add("escalate", detail=f"to generator {tier}")
        result = await _search(problem, roles, trace, usage, given)
        usage = result.usage
        if result.winner or kept is None or kept.winner is None:
            kept = replace(result, tier=tier)
        else:
            kept = replace(kept, usage=usage, reason=f"{kept.reason}; generator {tier} gave no answer: {result.reason}")
        is_sure = result.winner and (result.confidence is None or result.confidence >= settings.escalate_below)
        if is_sure or settings.exhausted(usage, trace.seconds):
            break
    assert kept is not None
    return kept


async def _search(problem: Problem, roles: Roles, trace: Trace, earlier: Usage, given: Sequence[str] | None) -> Result:
    """Only `strategy=auto` falls back: to a vote, for tool calls and where log-probs turn out to be missing."""
    strategy = roles.settings.strategy
    may_fall_back = isinstance(strategy, Auto) and bool(strategy.needs.generator) and given is None
    if may_fall_back and problem.tools:
        return await _search(problem, roles.voting(), trace, earlier, given)
    roles.require_installed()
    search = Search(problem, roles, trace, earlier, given)
    about = {"gen_ai.request.model": name_of(roles.generator), "orchestrator.strategy": type(strategy).__name__}
    with span("orchestrator.solve", {**about, "orchestrator.k": search.pool.k}) as attributes:
        try:
            result = await search.run()
        except NoLogprobsError:
            if not may_fall_back:
                raise
            return await _search(problem, roles.voting(), trace, search.usage, given)
        attributes["gen_ai.usage.input_tokens"] = result.usage.prompt_tokens - earlier.prompt_tokens
        attributes["gen_ai.usage.output_tokens"] = result.usage.generated_tokens - earlier.generated_tokens
        attributes["orchestrator.confidence"] = result.confidence
        attributes["error.type"] = type(result.exception).__name__ if result.exception else None
    return result
