"""Among replies that call tools: the most common tool, then its most typical arguments."""

import json
import math
from collections import Counter
from collections.abc import Collection, Hashable, Iterator, Sequence
from decimal import Decimal
from functools import cached_property
from typing import Any

from ..backends import split_calls
from ..records.candidate import Candidate
from .overlap import Bag, bag_of, f1, mean_likeness

Path = tuple[str | int, ...]


def calling(chains: Sequence[Candidate]) -> list[Candidate]:
    return [chain for chain in chains if chain.is_complete and chain.tool_calls]


def acting(chains: Sequence[Candidate]) -> list[Candidate]:
    """With those that the token limit cut off inside a call: they cannot win, but they did not choose to speak."""
    cut_off = [chain for chain in chains if chain.finish_reason == "length"]
    return calling(chains) + [chain for chain in cut_off if chain.tool_calls or split_calls(chain.visible_text, ())[1]]


class Calls:
    """One reply's calls, as their arguments' values by path. The order of calls and of keys does not matter."""

    def __init__(self, reply: Candidate) -> None:
        self.reply = reply
        self.names = frozenset(call.name for call in reply.tool_calls)
        parsed = [(call.name, _parse(call.arguments)) for call in reply.tool_calls]
        self.is_json = all(isinstance(arguments, dict) for _, arguments in parsed)
        each = sorted(((name, sorted(_leaves(arguments), key=repr)) for name, arguments in parsed), key=repr)
        self.values: dict[Path, Hashable] = {}
        for at, (name, leaves) in enumerate(each):
            nth = sum(earlier == name for earlier, _ in each[:at])
            self.values |= {(name, nth, *path): value for path, value in leaves}
        self.identity = frozenset(self.values.items())

    @property
    def soundness(self) -> tuple[bool, bool]:
        return self.reply.answer is not None, self.is_json

    @cached_property
    def prose(self) -> dict[Path, Bag]:
        """The values that can be partly alike. A path, a date or an id is either the same or another."""
        texts = {path: value for path, value in self.values.items() if isinstance(value, str)}
        return {path: bag_of(text) for path, text in texts.items() if len(text.split()) > 1 or not text.isascii()}

    def likeness(self, other: "Calls") -> float:
        """The share of arguments that agree."""
        equal = {path for path, _ in self.identity & other.identity}
        alike = [f1(self.prose[path], other.prose[path]) for path in (self.prose.keys() & other.prose.keys()) - equal]
        return (len(equal) + math.fsum(alike)) / len(self.values.keys() | other.values.keys())


class Tally:
    """A call that breaks its schema votes for its tool, and is chosen only if no call of that tool is valid."""

    def __init__(self, replies: Sequence[Candidate], offered: Collection[str]) -> None:
        everyone = [Calls(reply) for reply in replies]
        readable = [calls for calls in everyone if "" not in calls.names]
        voters = [calls for calls in readable if calls.names.issubset(offered)] or readable or everyone
        votes = Counter(calls.names for calls in voters)
        self._first, self._second, *_ = sorted([0, *votes.values()], reverse=True)
        leading = [calls for calls in voters if votes[calls.names] == self._first]
        soundest = max(calls.soundness for calls in leading)
        self._rivals = [calls for calls in leading if calls.soundness == soundest]
        self._same = Counter(calls.identity for calls in self._rivals)
        self.is_valid = soundest[0]

    @property
    def lead(self) -> int:
        """Fewer further replies than this cannot change the choice."""
        majority = 2 * max(self._same.values()) - len(self._rivals)
        return min(self._first - self._second, majority) if self.is_valid else 0

    @cached_property
    def finalists(self) -> list[Candidate]:
        """Those with the arguments of a majority, or else the most typical ones."""
        for calls, likeness in zip(self._rivals, mean_likeness(self._rivals, Calls.likeness), strict=True):
            calls.reply.scores |= {"overlap": likeness, "votes": self._same[calls.identity]}
        highest = max(self._rank(calls.reply) for calls in self._rivals)
        return [calls.reply for calls in self._rivals if self._rank(calls.reply) == highest]

    @property
    def num_same(self) -> int:
        """How many replies make a finalist's calls."""
        return int(self.finalists[0].scores["votes"])

    @property
    def reason(self) -> str:
        if not self.is_valid:
            return f"{self._first} this tool; no such call is valid, so this is the best of them"
        is_majority = self._rank(self.finalists[0])[0]
        arguments = f"{self.num_same} with these arguments" if is_majority else "these arguments are the most typical"
        return f"{self._first} this tool; {arguments}"

    def _rank(self, reply: Candidate) -> tuple[bool, float, float]:
        return 2 * reply.scores["votes"] > len(self._rivals), reply.scores["overlap"], reply.scores["votes"]


def _parse(arguments: str) -> Any:
    """Numbers are exact, and tagged because Python's 1 equals True. What is not JSON stays text."""

    def number(digits: str) -> tuple[Decimal]:
        return (Decimal(digits),)

    try:
        return json.loads(arguments.strip() or "{}", parse_int=number, parse_float=number, parse_constant=str)
    except (ValueError, RecursionError, ArithmeticError):
        return arguments


def _leaves(arguments: Any) -> Iterator[tuple[Path, Hashable]]:
    waiting: list[tuple[Path, Any]] = [((), arguments)]
    while waiting:
        path, value = waiting.pop()
        if not isinstance(value, dict | list):
            yield path, value
        elif value:
            children = value.items() if isinstance(value, dict) else enumerate(value)
            waiting += (((*path, key), child) for key, child in children)
        else:
            yield path, type(value)
