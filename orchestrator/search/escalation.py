"""Takes a question to the next, stronger generator only while the answer stays in doubt."""

from collections.abc import Sequence
from dataclasses import replace

from ..records.problem import Problem
from ..records.result import Result, Usage
from ..records.trace import Trace
from .loop import Search
from .roles import Roles


async def climb(problem: Problem, tiers: Sequence[Roles], trace: Trace, given: Sequence[str] | None = None) -> Result:
    """Each generator has a pool of its own, so scores are never compared across them: the last answer stands."""
    settings, usage = tiers[0].settings, Usage()
    kept: Result | None = None
    for tier, roles in enumerate(tiers):
        if tier:
            trace.add("escalate", detail=f"to generator {tier}")
        search = Search(problem, roles, trace, usage, given)
        result = await search.run()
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
