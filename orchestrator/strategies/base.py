"""A strategy is a policy: it looks at the pool and says what is still worth doing. It does no I/O."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

from ..backends import Capability
from ..measures import Measure
from ..records.candidate import Candidate
from ..records.fork import Fork
from ..records.pool import Pool


@dataclass(frozen=True)
class Needs:
    """What each role must be able to do, and how chains are to be prepared."""

    generator: Collection[Capability] = ()
    evaluator: Collection[Capability] = ()
    prm: Collection[Capability] = ()
    logprobs_if_any: bool = False  # ask for log-probs only if the generator has them
    votes: bool = False  # keep `pool.classes` up to date
    greedy: bool = False  # sample at temperature 0
    proxy: bool = False  # the evaluator teacher-forces each chain, in place of the generator's log-probs
    confidence: bool = False  # decisions say how sure they are, so a question can be escalated
    whole_replies: bool = False  # it judges replies itself, so it also decides among free text and tool calls


@dataclass(frozen=True)
class Plan:
    """What should be under way. The loop starts whatever of it is new, so a plan may be repeated."""

    chains: int = 0  # how many root chains there should be: short for `Fork(None, 0)`, `Fork(None, 1)` and so on
    measures: Sequence[Measure] = ()
    floor: float | None = None  # cancel chains whose running log-prob sum is below this, and run the best first
    stop: Callable[[Candidate], bool] | None = None  # asked as each chain grows; true cancels it
    leader: Candidate | None = None  # the choice, should the budget run out now
    forks: Sequence[Fork] = ()  # their candidates appear in `pool.forks`


@dataclass(frozen=True)
class Decision:
    """The end. Chains still live are cancelled."""

    winner: Candidate | None
    reason: str = ""
    confidence: float | None = None


@runtime_checkable
class Strategy(Protocol):
    @property
    def needs(self) -> Needs: ...

    def plan(self, pool: Pool) -> Plan | Decision:
        """Asked at the start and whenever a chain or a measure ends. Keep no state: one object serves all questions."""
