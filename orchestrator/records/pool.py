"""What a strategy sees of one question."""

from collections import Counter
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any

from .candidate import Candidate
from .problem import Problem

Matches = Callable[[str, str], Awaitable[bool]]  # whether two answers are the same


@dataclass
class Pool:
    problem: Problem
    k: int  # the most chains there may be
    prune: bool
    candidates: list[Candidate] = field(default_factory=list)  # those started so far, by index
    measured: dict[Any, Any] = field(default_factory=dict)  # the value of each finished measure
    pending: set[Any] = field(default_factory=set)  # measures under way
    # For strategies that vote: the first `num_counted` chains have all ended, and the eligible ones among them
    # stand in `classes`, by equivalent answer. Counting in order of arrival would favour short chains.
    classes: list[list[Candidate]] = field(default_factory=list)
    num_counted: int = 0
    _class_of: dict[str, list[Candidate]] = field(default_factory=dict)
    _must_recount: bool = False

    @property
    def eligible(self) -> list[Candidate]:
        return [candidate for candidate in self.candidates if candidate.is_eligible]

    @property
    def is_settled(self) -> bool:
        """All k chains have ended."""
        return len(self.candidates) >= self.k and not any(candidate.is_live for candidate in self.candidates)

    @property
    def why_no_winner(self) -> str:
        phrases = {
            "stop": "gave no answer that could be read",
            "length": "hit the token limit (raise sampling.max_tokens)",
            "pruned": "were stopped early",
            "error": "failed",
        }
        counts = Counter(phrases[candidate.finish_reason or "pruned"] for candidate in self.candidates)
        return "no chain is eligible: " + ", ".join(f"{count} {phrase}" for phrase, count in counts.items())

    def disqualify(self, candidate: Candidate, error: str) -> None:
        """Take a chain out of the contest as failed, and any vote of its with it."""
        candidate.finish_reason, candidate.error = "error", error
        self._must_recount = True

    async def count_votes(self, matches: Matches) -> None:
        """Bring `classes` up to date with the chains that have ended."""
        while True:
            if self._must_recount:  # also when a chain was disqualified while two answers were being compared
                self.classes, self.num_counted, self._class_of, self._must_recount = [], 0, {}, False
            if self.num_counted == len(self.candidates) or self.candidates[self.num_counted].is_live:
                return
            candidate = self.candidates[self.num_counted]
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
