"""From the strategy's decision to the result that the user gets."""

from collections.abc import Iterator
from typing import Any

from ..answers import ModelAnswer
from ..records.candidate import Candidate
from ..records.pool import Pool
from ..records.result import Result, Usage
from ..records.trace import Trace
from ..strategies import Auto, Decision
from .roles import Roles


def result_of(decision: Decision, pool: Pool, roles: Roles, usage: Usage, trace: Trace, limit: str | None) -> Result:
    winner = decision.winner
    failure = None if winner else next(filter(None, (chain.exception for chain in pool.candidates)), None)
    selected = winner.index if winner else None
    reason = "; ".join(_reasons(decision, pool, roles, limit))
    trace.add("decide", selected, reason)
    return Result(
        pool.problem.text,
        pool.candidates,
        selected,
        reason,
        decision.confidence,
        usage,
        trace.events,
        limit,
        proxy=roles.rescorer == "evaluator",
        error=str(failure) if failure else None,
        classes=[[candidate.index for candidate in members] for members in pool.classes],
        parsed=None if pool.problem.response_format else _parsed(winner, roles.settings.answer),
        exception=failure,
    )


def _reasons(decision: Decision, pool: Pool, roles: Roles, limit: str | None) -> Iterator[str]:
    if limit:
        yield f"the {limit} ran out"
    yield decision.reason if decision.winner else pool.why_no_winner
    if decision.winner and decision.winner.is_forced:
        yield "its answer was forced when its thinking ran out"
    if any(candidate.is_abridged for candidate in pool.candidates):
        yield "the evaluator read only the end of chains too long for it"
    if isinstance(roles.settings.strategy, Auto):
        yield f"auto chose {roles.settings.strategy.choice}"


def _parsed(winner: Candidate | None, kind: object) -> Any:
    if isinstance(kind, ModelAnswer) and winner and winner.answer and not winner.tool_calls:
        return kind.parse(winner.answer)
    return None
