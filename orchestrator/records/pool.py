"""What a strategy sees of one question."""

from bisect import bisect
from collections import Counter
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any

from ..backends import BackendError
from .candidate import Candidate
from .fork import Fork
from .problem import Problem

Matches = Callable[[str, str], Awaitable[bool]]  # whether two answers are the same


@dataclass
class Pool:
    problem: Problem
    k: int  # the most root chains there may be
    prune: bool
    seed: int = 0  # for a strategy's own random choices; it follows from the run's seed and the question
    allows_free_text: bool = False  # a reply needs no short answer
    has_check: bool = False  # the reward model is the user's own function, which scores whole replies
    candidates: list[Candidate] = field(default_factory=list)  # those started so far, by index
    forks: dict[Fork, Candidate] = field(default_factory=dict)  # the same, by the fork that made each
    measured: dict[Any, Any] = field(default_factory=dict)  # the value of each finished measure
    pending: set[Any] = field(default_factory=set)  # measures under way
    # For strategies that vote: the first `num_counted` chains, by `order`, have all ended, and the eligible ones
    # among them stand in `classes`, by equivalent answer. Counting by arrival would favour short chains.
    classes: list[list[Candidate]] = field(default_factory=list)
    num_counted: int = 0
    _ordered: list[Candidate] = field(default_factory=list)
    _class_of: dict[str, list[Candidate]] = field(default_factory=dict)
    _must_recount: bool = False

    @property
    def eligible(self) -> list[Candidate]:
        return [candidate for candidate in self._ordered if candidate.is_eligible]

    @property
    def replies(self) -> list[Candidate]:
        """The chains that a judge of whole replies may choose: the eligible, and any others in free text."""
        if not self.allows_free_text:
            return self.eligible
        return [c for c in self._ordered if c.is_eligible or (c.is_complete and c.reply and not c.tool_calls)]

    @property
    def counted(self) -> list[Candidate]:
        """The first `num_counted` chains, in order."""
        return self._ordered[: self.num_counted]

    @property
    def is_settled(self) -> bool:
        """All k chains, and any forks, have ended."""
        return len(self.candidates) >= self.k and not any(candidate.is_live for candidate in self.candidates)

    @property
    def why_no_winner(self) -> str:
        phrases = {
            "stop": "gave no answer that could be read",
            "length": "hit the token limit (raise sampling.max_tokens)",
            "paused": "were paused and never continued",
            "pruned": "were stopped early",
            "error": "failed",
        }
        counts = Counter(phrases[candidate.finish_reason or "pruned"] for candidate in self.candidates)
        return "no chain is eligible: " + ", ".join(f"{count} {phrase}" for phrase, count in counts.items())

    def add(self, fork: Fork, candidate: Candidate) -> None:
        self.forks[fork] = candidate
        self.candidates.append(candidate)
        place = bisect(self._ordered, candidate.order, key=lambda other: other.order)
        self._ordered.insert(place, candidate)
        self._must_recount |= place < self.num_counted

    def disqualify(self, candidate: Candidate, error: BackendError) -> None:
        """Take a chain out of the contest as failed, and any vote of its with it."""
        candidate.finish_reason, candidate.error, candidate.exception = "error", str(error), error
        self.recount()

    def recount(self) -> None:
        """Count the votes afresh next time, since a chain that was counted has changed."""
        self._must_recount = True

    async def count_votes(self, matches: Matches) -> None:
        """Bring `classes` up to date with the chains that have ended."""
        while True:
            if self._must_recount:  # also when a chain was disqualified while two answers were being compared
                self.classes, self.num_counted, self._class_of, self._must_recount = [], 0, {}, False
            if self.num_counted == len(self.candidates) or self._ordered[self.num_counted].is_live:
                return
            candidate = self._ordered[self.num_counted]
            if candidate.is_complete and candidate.answer is not None:
                (await self._class_for(candidate.answer, matches)).append(candidate)
            self.num_counted += 1

    async def _class_for(self, answer: str, matches: Matches) -> list[Candidate]:
        """The first class whose founder matches, or a new one. Equivalence is not transitive: 5, 5 cm, 5 m."""
        if answer not in self._class_of:
            for members in self.classes:
                if await matches(members[0].answer or "", answer):
                    break
            else:
                members = []
                self.classes.append(members)
            self._class_of[answer] = members
        return self._class_of[answer]
