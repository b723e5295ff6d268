"""The simulated clock. It plays recorded chains, from a replay or the store, as an engine would have written them.

Time is counted in tokens, and all chains advance in step. So pruning, budgets and a decision cut them where they would
cut live ones, and charge them as much. Look-ups and scores take no time: the clock stands while any is under way.
"""

import asyncio
import math
from collections.abc import Callable
from dataclasses import dataclass

from ..backends import Chunk, FinishReason, Playhead
from ..records.candidate import Candidate

_STRIDE = 16  # tokens between two looks at a chain; later an eighth of the time so far, to keep long chains cheap


@dataclass(eq=False)
class _Track:
    candidate: Candidate
    chain: Chunk
    playhead: Playhead
    ending: asyncio.Future[FinishReason]
    time_left: int
    owed: int = 0  # tokens that the candidate has been counted, and not yet given

    def deliver(self, floor: float = -math.inf) -> FinishReason | None:
        """Give the candidate its tokens up to now, or up to the one that takes its running sum below the floor."""
        start, length = self.playhead.position or 0, self.chain.num_tokens
        end = length if self.playhead.at_once else self._first_below(floor, start, start + self.owed)
        part = self.chain.part(start, end)
        self.candidate.tokens -= self.owed
        self.candidate.extend(part)
        self.playhead.position, self.owed = end, 0
        return part.finish_reason

    def _first_below(self, floor: float, start: int, end: int) -> int:
        total, logprobs = self.candidate.logprob, self.chain.logprobs[start:end]
        if total + sum(logprobs) < floor:
            for count, logprob in enumerate(logprobs, start + 1):
                total += logprob
                if total < floor:
                    return count
        return end


class Playback:
    def __init__(self, on_change: Callable[[], None]) -> None:
        self._on_change, self._now = on_change, 0
        self._tracks: list[_Track] = []
        self._live: set[Candidate] = set()  # chains that a model is writing, for which the clock does not wait

    async def play(self, candidate: Candidate, chain: Chunk, playhead: Playhead) -> FinishReason:
        """Extend `candidate` by `chain` as the clock advances."""
        duration = 0 if playhead.at_once else chain.num_tokens
        track = _Track(candidate, chain, playhead, asyncio.get_running_loop().create_future(), duration)
        playhead.position = 0
        self._live.discard(candidate)
        self._tracks.append(track)
        self._on_change()
        try:
            return await track.ending
        finally:
            if track.owed:  # it was cancelled
                track.deliver()

    def note_live(self, candidate: Candidate) -> None:
        if candidate not in self._live:
            self._live.add(candidate)
            if self._tracks:
                self._on_change()

    def note_ended(self, candidate: Candidate) -> None:
        self._live.discard(candidate)

    def is_all_that_remains(self, num_tasks: int) -> bool:
        """Whether, of so many tasks, every one that is not a live chain is waiting for the clock."""
        return bool(self._tracks) and len(self._tracks) + len(self._live) == num_tasks

    def advance(self, floor: float, should_stop: Callable[[Candidate], bool], is_watched: bool) -> None:
        """Run until a chain ends. Unless `is_watched`, only the floor can cut one short, so the clock may leap.

        With no floor either, the chains that go on are only counted, and get their tokens later.
        """
        playing = self._tracks
        while len(self._tracks) == len(playing):
            tokens = min(track.time_left for track in playing)
            if is_watched:
                tokens = min(tokens, max(_STRIDE, self._now // 8))
            self._now += tokens
            for track in playing:
                track.time_left -= tokens
                track.owed += tokens
                track.candidate.tokens += tokens
                if track.time_left and not is_watched and floor == -math.inf:
                    continue
                if ending := track.deliver(floor):
                    track.ending.set_result(ending)
                elif should_stop(track.candidate):
                    track.ending.set_result("pruned")
            self._tracks = [track for track in playing if not track.ending.done()]
