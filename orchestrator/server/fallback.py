"""The chain that a client gets. It expects a reply even when none won."""

from ..backends import FilteredError, json_schema_of
from ..records.candidate import Candidate
from ..records.problem import Problem
from ..records.result import Result
from ..strategies import Decision
from ..strategies.free_text import most_typical
from ..strategies.tool_votes import Tally, acting, calling
from .errors import ApiError


def reply_of(result: Result, problem: Problem) -> tuple[Candidate, str]:
    """The chain and why it was chosen. Raises the backend's own error if that is all there is."""
    if result.winner and _can_be_sent(result.winner, problem):
        return result.winner, result.reason
    decision = _fallback(result.candidates, problem, was_stopped=bool(result.limit))
    if decision.winner and _can_be_sent(decision.winner, problem):
        why = "the strategy's choice was not valid" if result.winner else result.reason
        return decision.winner, f"{why}; {decision.reason}"
    for chain in result.candidates:
        if isinstance(chain.exception, FilteredError):
            if chain.exception.status:  # the prompt was refused
                raise chain.exception
            return chain, "the provider's content filter stopped the reply"
    if not (complete := sum(chain.is_complete for chain in result.candidates)):
        raise result.exception or ApiError(502, result.reason, "no_valid_reply")
    wanted = "JSON that fits response_format" if wants_json(problem) else "a valid tool call"
    raise ApiError(502, f"none of the {complete} complete replies was {wanted}; try a higher k", "no_valid_reply")


def wants_json(problem: Problem) -> bool:
    return json_schema_of(problem.response_format) is not None


def _fallback(chains: list[Candidate], problem: Problem, was_stopped: bool) -> Decision:
    said = [chain for chain in chains if chain.is_complete and not chain.tool_calls and _can_be_sent(chain, problem)]
    cut_off = [c for c in chains if c.finish_reason == "length" or (was_stopped and c.finish_reason == "pruned")]
    if problem.tools and len(acting(chains)) >= max(len(said), 1):
        if not calling(chains):
            return most_typical(cut_off)
        tally = Tally(calling(chains), [tool["function"]["name"] for tool in problem.tools])
        return Decision(tally.finalists[0], f"{len(calling(chains))} chains call a tool, {tally.reason}")
    return most_typical([chain for chain in said if chain.visible_text] or cut_off or said)


def _can_be_sent(chain: Candidate, problem: Problem) -> bool:
    """A client can have an invalid call repaired, if it names a tool. Words never pass for JSON or for a call."""
    if not chain.is_complete or chain.is_refusal:
        return True
    if chain.tool_calls:
        return all(call.name for call in chain.tool_calls)
    return chain.answer is not None or not (wants_json(problem) or problem.tool_choice not in (None, "auto", "none"))
