"""The engine's units of work, sequences (`seq`): a chain to sample, or a text to score."""

import asyncio
import random
from abc import ABC, abstractmethod
from array import array
from bisect import bisect_left
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

from ..types import FinishReason, Request
from .constraints import Constraint

_TOKENS_PER_CHUNK = 8


class Reading(NamedTuple):
    """What the model's distribution at one position says of one token."""

    token: int
    logprob: float
    rival_logprob: float
    confidence: float | None = None
    certainty: float | None = None


Output = tuple[list[Reading], FinishReason | None]


class Seq(ABC):
    def __init__(self, ids: list[int], statistics: bool) -> None:
        self.ids = ids  # the tokens to feed
        self.statistics = statistics
        self.slots = array("q")  # where the keys and values of the first len(slots) tokens are
        self.state: Any = None  # what the model holds of those tokens besides slots: recurrent states, or its own cache
        self.is_long = False  # it is rotated by LongRoPE's factors for long sequences
        self.readings: list[Reading] = []  # not yet sent
        self.outputs: asyncio.Queue[Output | Exception] = asyncio.Queue()
        self.is_finished = False

    @property
    @abstractmethod
    def wanted(self) -> Sequence[int]:
        """The positions, ascending, whose next-token distribution is still to be read."""

    @abstractmethod
    def take(self, readings: list[Reading]) -> None:
        """Receive the readings of the first wanted positions."""

    def wanted_before(self, end: int) -> Sequence[int]:
        return self.wanted[: bisect_left(self.wanted, end)]

    def send(self, finish_reason: FinishReason | None = None) -> None:
        self.outputs.put_nowait((self.readings, finish_reason))
        self.readings, self.is_finished = [], finish_reason is not None

    def fail(self, error: Exception) -> None:
        self.outputs.put_nowait(error)
        self.is_finished = True


class ChainSeq(Seq):
    def __init__(self, prompt: list[int], request: Request, limit: int, end_ids: Collection[int]) -> None:
        super().__init__(list(prompt), request.statistics)
        self.sampling, self.steering = request.sampling, request.steering
        self.num_prompt_tokens, self.limit, self.end_ids = len(prompt), limit, end_ids
        start = request.continuation
        self.may_fork, self.is_fork = request.token_ids, start is not None
        self.logprob = start.logprob if start else 0.0
        self.num_accepted = len(prompt)  # during a step, drafts follow these in `ids`
        self.num_learned = len(prompt)  # of `ids`, by its problem's drafter, which needs the prompt only once
        seed, self._num_to_skip = start.resumes if start and start.resumes else (request.seed, 0)
        self._random = random.Random(seed)  # its own, so pausing, batching and drafting change nothing
        self._tokens_per_chunk = 1 if request.pause_at or request.sampling.stop else _TOKENS_PER_CHUNK
        self._noise: list[bytes] = []  # drawn for the next positions
        self.constraint: Constraint | None = None

    @property
    def wanted(self) -> Sequence[int]:
        return range(self.num_accepted - 1, len(self.ids))

    @property
    def num_left(self) -> int:
        return self.num_prompt_tokens + self.limit - len(self.ids)

    @property
    def num_shared(self) -> int:
        """The tokens that its siblings need not compute again: the prompt, less the last one, which each must read."""
        return self.num_prompt_tokens - 1

    def noise(self, at: int, size: int) -> bytes:
        """What samples the token after position `at`. It is the same when a wrong draft has that read again."""
        while self._num_to_skip:  # what the earlier segments drew
            self._random.randbytes(size)
            self._num_to_skip -= 1
        ahead = self.wanted.index(at)
        while len(self._noise) <= ahead:
            self._noise.append(self._random.randbytes(size))
        return self._noise[ahead]

    def take(self, readings: list[Reading]) -> None:
        drafts = self.ids[self.num_accepted :]
        del self.ids[self.num_accepted :]
        for reading, draft in zip(readings, [*drafts, None], strict=True):
            self._append(reading)
            if self.is_finished or reading.token != draft:
                break

    def _append(self, reading: Reading) -> None:
        del self._noise[:1]
        self.num_accepted += 1
        self.ids.append(reading.token)
        self.readings.append(reading)
        self.logprob += reading.logprob
        if reading.token in self.end_ids:
            self.send("stop")
        elif self.num_left <= 0:
            self.send("length")
        elif len(self.readings) >= self._tokens_per_chunk:
            self.send()


class ScoreSeq(Seq):
    def __init__(self, ids: list[int], targets: Mapping[int, tuple[int, int]], statistics: bool = False) -> None:
        """`targets` maps a position in `ids` to the token, and a rival, whose log-probs there are asked for."""
        super().__init__(ids[: max(targets)], statistics)
        self.targets = {at - 1: pair for at, pair in targets.items()}
        self._wanted = sorted(self.targets)

    @property
    def wanted(self) -> Sequence[int]:
        return self._wanted

    def take(self, readings: list[Reading]) -> None:
        self.readings += readings
        del self._wanted[: len(readings)]
        if not self._wanted:
            self.send("stop")


class Work(NamedTuple):
    """A sequence's part of a step, or one draft: feed the tokens from `start` to `end`, and read at those `wanted`."""

    seq: Seq
    start: int
    end: int
    wanted: Sequence[int]

    @property
    def decoded_chain(self) -> ChainSeq | None:
        """The chain, if this feeds it one token and samples the next."""
        return self.seq if isinstance(self.seq, ChainSeq) and self.wanted and self.end - self.start == 1 else None
