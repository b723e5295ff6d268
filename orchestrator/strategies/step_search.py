"""Step search: extend each prefix by a step, score it with the reward model, and allot the next children.

`k` chains are under way at first. Each that finishes is kept and takes its place with it, so at most `k` finish.
"""

import random
from abc import ABC, abstractmethod
from collections.abc import Sequence

from ..backends import Capability, Count, Name, options
from ..measures import StepScores
from ..records.candidate import Candidate
from ..records.fork import Fork
from ..records.pool import Pool
from ..steps import AGGREGATES, Aggregate
from .base import Decision, Needs, Plan
from .ranking import highest, weighted_vote

Allotment = dict[Candidate, int]  # how many children each prefix gets


@options
class StepSearch(ABC):
    aggregate: Aggregate = "last"  # of a prefix's step scores
    vote: bool = False  # finished chains vote by score, and not the best one wins
    separator: Name = "\n\n"  # ends a step
    max_steps: Count = 40  # the last runs to the chain's end

    @property
    def needs(self) -> Needs:
        return Needs(
            [Capability.FORK], prm=[Capability.STEPS], votes=self.vote, confidence=self.vote, whole_replies=True
        )

    @abstractmethod
    def allot(self, latest: Sequence[Candidate], places: int, draw: random.Random) -> Allotment:
        """Share `places` among the paused ones of `latest`, the scored chains of the last step, best first."""

    def plan(self, pool: Pool) -> Plan | Decision:
        if not pool.candidates:
            return Plan(forks=self._children(None, pool.k, depth=1))
        depth = max(candidate.depth for candidate in pool.candidates)
        latest = sorted((c for c in pool.candidates if c.depth == depth), key=lambda candidate: candidate.order)
        replies = pool.replies
        usable = [candidate for candidate in latest if candidate.is_paused or candidate in replies]
        is_written = not any(candidate.is_live for candidate in latest)
        measures = self._score(usable) if is_written else []
        finished = [candidate for candidate in replies if "prm" in candidate.scores]
        decision = highest(finished, reward, f"highest {self.aggregate} of step scores")
        if measures or not is_written:
            return Plan(measures=measures, leader=decision.winner)

        places = pool.k - len(finished)
        if places > 0 and any(candidate.is_paused for candidate in usable):
            allotment = self.allot(sorted(usable, key=reward, reverse=True), places, random.Random(pool.seed + depth))
            if forks := [
                fork for parent, count in allotment.items() for fork in self._children(parent, count, depth + 1)
            ]:
                return Plan(forks=forks, leader=decision.winner)
        return (
            weighted_vote(pool, reward, f"vote weighted by the {self.aggregate} of step scores")
            if self.vote
            else decision
        )

    def _children(self, parent: Candidate | None, count: int, depth: int) -> list[Fork]:
        stop = (self.separator,) if depth < self.max_steps else ()
        return [Fork(parent, branch, stop=stop) for branch in range(count)]

    def _score(self, chains: Sequence[Candidate]) -> list[StepScores]:
        """Give each chain its reward, and return the measures still needed. Equal texts are scored once."""
        by_text = {chain.text: chain.step_scores for chain in chains if chain.step_scores}
        unscored: dict[str, StepScores] = {}
        for chain in chains:
            if chain.text in by_text:
                chain.step_scores = by_text[chain.text]
                chain.scores["prm"] = AGGREGATES[self.aggregate](chain.step_scores)
            else:
                unscored.setdefault(chain.text, StepScores(chain))
        return list(unscored.values())


def reward(candidate: Candidate) -> float:
    return candidate.scores["prm"]


def shared_evenly(parents: Sequence[Candidate], places: int) -> Allotment:
    """The first get any that are left over."""
    each, extra = divmod(places, len(parents))
    return {parent: each + (rank < extra) for rank, parent in enumerate(parents)}
