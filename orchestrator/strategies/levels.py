"""Chooses among an agent's or a chat's replies in levels: act or speak, then which tool, then which arguments.

The strategy says how many chains to draw, chooses among short answers, and breaks ties. Votes are counted in the
chains' order, and a search ends early only when the rest cannot change it, so arrival and pruning change nothing.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, takewhile

from ..answers import AnswerKind
from ..answers.expected import allows_free_text
from ..answers.tool_call import ToolCallAnswer
from ..backends import Capability
from ..records.candidate import Candidate
from ..records.pool import Pool
from .base import Decision, Needs, Plan, Strategy
from .free_text import Speech, most_typical
from .tool_votes import Tally, acting, calling


def in_levels(strategy: Strategy, kind: AnswerKind) -> Strategy:
    """`strategy`, made fit for replies that may be tool calls or free text. One that judges whole replies stays."""
    tools = kind.names if isinstance(kind, ToolCallAnswer) else ()
    if strategy.needs.whole_replies or not (tools or allows_free_text(kind)):
        return strategy
    return Levels(strategy, tools, allows_free_text(kind))


@dataclass(frozen=True)
class Levels:
    strategy: Strategy
    tools: Collection[str]
    allows_free_text: bool

    @property
    def needs(self) -> Needs:
        return self.strategy.needs

    def plan(self, pool: Pool) -> Plan | Decision:
        if Capability.FORK in self.needs.generator:  # a search knows by itself when it is over
            step = self.strategy.plan(pool)
            choice = step if isinstance(step, Plan) else self._choose(pool)
            return choice if isinstance(choice, Decision) else step
        if pool.is_settled or (self.needs.greedy and _counted(pool)):
            return self._choose(pool)
        opening = self.strategy.plan(Pool(pool.problem, pool.k, prune=False, seed=pool.seed))
        is_sequential = isinstance(opening, Plan) and opening.chains < pool.k
        return self._follow(pool) if is_sequential else self._until_certain(pool)

    def _follow(self, pool: Pool) -> Plan | Decision:
        """Draw as the strategy asks, and stop where it does if the levels agree. Else draw all k."""
        counted = _counted(pool)
        unseen = accumulate(1 if chain.answer is None else -1 for chain in counted if chain.is_complete)
        if any(excess > 0 for excess in unseen):  # the strategy has been blind to most of the replies
            return Plan(pool.k)
        step = self.strategy.plan(pool)
        if isinstance(step, Plan):
            return replace(step, floor=None)
        if len(counted) < len(pool.candidates):
            return Plan(len(pool.candidates))
        choice, winner = self._choose(pool), step.winner
        if isinstance(choice, Decision) and winner and (winner.tool_calls or winner in self._speech(pool).backed):
            equivalents = next((members for members in pool.classes if winner in members), [winner])
            if choice.winner in equivalents:
                return step
        return Plan(pool.k)

    def _until_certain(self, pool: Pool) -> Plan | Decision:
        """For a strategy that wants all k chains, and with `prune` skips what cannot matter."""
        if self.tools:
            if not pool.prune:
                return Plan(pool.k)
            counted = _counted(pool)
            uncounted, lead = pool.k - len(counted), self._lead(counted)
            if lead <= uncounted:  # start only as many chains as would settle it by all agreeing
                return Plan(len(counted) + (uncounted - lead) // 2 + 1)
            if len(acting(counted)) > len(self._speaking(counted)):
                return self._choose_call(pool)

        speech = self._speech(pool)
        to_come = pool.k - sum(not chain.is_live for chain in pool.candidates)
        if not self.allows_free_text:
            return self.strategy.plan(_among(pool, speech.replies))
        if not self.needs.votes and speech.is_mostly_reasoned(to_come):
            return self.strategy.plan(_among(pool, speech.reasoned))
        step = self.strategy.plan(_among(pool, speech.replies))
        if isinstance(step, Plan):
            return replace(step, floor=None, stop=None)  # a short reply would cancel the long ones
        is_certain = step.winner in speech.backed and len(speech.backed) >= len(speech.long) + to_come
        return step if is_certain else Plan(pool.k)

    def _choose(self, pool: Pool) -> Plan | Decision:
        """Among the chains that there are, all of which have ended."""
        pool = replace(pool, k=min(pool.k, len(pool.candidates)))
        speech = self._speech(pool)
        if self.tools and len(acting(pool.candidates)) >= max(len(speech.replies), 1):
            return self._choose_call(pool)
        shortlist = speech.shortlist(self.needs.votes) if self.allows_free_text else speech.replies
        if speech.replies and not shortlist:
            return most_typical(speech.replies)
        if self.needs.votes:  # the others' votes still bear on its confidence
            step = self.strategy.plan(_among(pool, speech.replies))
            if isinstance(step, Plan) or step.winner in shortlist:
                return step
        return self._ask_among(pool, shortlist)

    def _ask_among(self, pool: Pool, shortlist: Sequence[Candidate]) -> Plan | Decision:
        """Should the budget run out before the strategy has a leader, the first of them stands."""
        step = self.strategy.plan(_among(pool, shortlist))
        return replace(step, leader=step.leader or next(iter(shortlist), None)) if isinstance(step, Plan) else step

    def _choose_call(self, pool: Pool) -> Plan | Decision:
        """By the first chains that settle it, so that the confidence too is the same with pruning."""
        counted = _counted(pool)
        starts = (counted[:end] for end in range(pool.k // 2 + 1, len(counted)))
        chains = next((start for start in starts if self._lead(start) > pool.k - len(start)), counted)
        if not (calls := calling(chains)):
            return Decision(None)
        tally = Tally(calls, self.tools)
        winner, reason = tally.finalists[0], f"{len(calls)} of {len(chains)} chains call a tool, {tally.reason}"
        if tally.is_valid and len(tally.finalists) > tally.num_same:
            if isinstance(step := self._ask_among(pool, tally.finalists), Plan):
                return step
            if step.winner and step.winner in tally.finalists:
                winner, reason = step.winner, f"{reason}; among the equally typical: {step.reason}"
        confidence = tally.num_same / len(chains) if tally.is_valid else 0.0
        return Decision(winner, reason, confidence if self.needs.confidence else None)

    def _lead(self, chains: Sequence[Candidate]) -> int:
        """Fewer further chains than this cannot turn words into a call, or a call into anything else."""
        for_speech, calls = len(self._speaking(chains)) - len(acting(chains)), calling(chains)
        if for_speech > 0:
            return for_speech
        return min(-for_speech, Tally(calls, self.tools).lead) if calls else 0

    def _speech(self, pool: Pool) -> Speech:
        return Speech(self._speaking(sorted(pool.candidates, key=lambda chain: chain.order)), pool.classes)

    def _speaking(self, chains: Sequence[Candidate]) -> list[Candidate]:
        """Words count only where they may be the reply: not where a call or a format is required and missing."""
        said = [chain for chain in chains if chain.is_complete and not chain.tool_calls]
        return [
            chain
            for chain in said
            if chain.answer is not None or chain.is_refusal or (self.allows_free_text and chain.visible_text)
        ]


def _counted(pool: Pool) -> list[Candidate]:
    """The chains before the first that is still live. Counting by arrival would favour short ones."""
    return list(takewhile(lambda chain: not chain.is_live, sorted(pool.candidates, key=lambda chain: chain.order)))


@dataclass
class _Shortlisted(Pool):
    shortlist: Collection[Candidate] = ()

    @property
    def eligible(self) -> list[Candidate]:
        return [chain for chain in super().eligible if chain in self.shortlist]


def _among(pool: Pool, shortlist: Sequence[Candidate]) -> Pool:
    """The pool as it would be if no other chain had an answer."""
    kept = set(shortlist)
    classes = [remaining for members in pool.classes if (remaining := [c for c in members if c in kept])]
    return _Shortlisted(**vars(replace(pool, classes=classes)), shortlist=kept)
