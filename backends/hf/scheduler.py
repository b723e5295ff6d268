"""Chooses what each step advances: scores first, since they allow pruning, then the most promising chains."""

import math
from dataclasses import dataclass
from itertools import islice
from weakref import WeakKeyDictionary

from ..errors import ConfigError
from ..types import Steering
from .drafts import NgramDrafter
from .sequences import ChainSeq, ScoreSeq, Seq, Work
from .slots import SlotPool

# How full the cache may be for a chain to enter it. The rest is room for those inside to grow.
_FULL_FOR_NEW_PROBLEM = 0.5
_FULL_FOR_NEW_CHAIN = 0.8
# How far a chain may trail its problem's best and still run: so many nats, and this share of the best's sum.
_LAG_NATS, _LAG_SHARE = 6, 0.07
# A step with no rows takes as long as so many rows do, and so many tokens of context double a row's time.
_ROWS_PER_STEP, _CONTEXT_PER_ROW = 12, 600
_DRAFT_MARGIN = 1.25  # a draft is to save this many times what it costs


@dataclass(frozen=True)
class Limits:
    chains: int  # per step
    tokens: int  # per step
    slots: int  # in the cache
    packed: bool  # sequences share prefixes and may be fed in parts
    pauses: bool = False  # every row costs time, so a chain that has fallen far behind waits though there is room
    drafts: bool = False  # a step may also try a chain's likely next tokens
    states: int = 0  # how many chains may hold a recurrent state; 0 for a model that has none
    long_after: int | None = None  # the length past which LongRoPE rotates a whole sequence otherwise


class Scheduler:
    def __init__(self, limits: Limits) -> None:
        self.limits = limits
        self.pool = SlotPool(limits.slots, limits.packed, limits.states // 2)
        self.seqs: list[Seq] = []
        self._forking: set[Steering] = set()  # problems whose finished chains are kept in the cache
        self._drafters: WeakKeyDictionary[Steering, NgramDrafter] = WeakKeyDictionary()  # never shared between problems

    def next_step(self) -> list[Work]:
        """Empty only when no sequence is left."""
        self._retire()
        step: list[Work] = []
        budget, chains, admitting = self.limits.tokens, 0, True
        started = {seq.steering for seq in self.seqs if isinstance(seq, ChainSeq) and seq.slots}
        for seq in self._by_priority():
            if budget <= 0 or chains == self.limits.chains:
                break
            if not seq.slots and not (admitting := admitting and self._admit(seq, started)):
                continue
            if work := self._reserve(seq, budget, step):
                step.append(work)
                budget -= work.end - work.start
                chains += isinstance(seq, ChainSeq)
        if self.limits.drafts:
            step += self._drafts(step, min(budget, self.pool.num_free))
        return step or (self.next_step() if self.seqs else [])

    def _retire(self) -> None:
        for seq in self.seqs:
            if isinstance(seq, ChainSeq):
                self._tend(seq)
            elif seq.is_finished:
                self._evict(seq, keep=len(seq.ids) - 1)
            if not seq.is_long and len(seq.ids) > (self.limits.long_after or math.inf):
                self._evict(seq)  # every key that it has was rotated for a short sequence
                seq.is_long = True
        self.seqs = [seq for seq in self.seqs if not seq.is_finished]
        for steering in [steering for steering in self._forking if steering.is_over]:
            self._forking.remove(steering)
            self.pool.forget(steering)

    def _tend(self, chain: ChainSeq) -> None:
        """Drop its wrong drafts and prune it if it cannot win. Of a finished one, keep what later chains may share."""
        self.pool.trim(chain.slots, chain.num_accepted - 1)
        if not chain.is_finished and chain.logprob < chain.steering.floor:
            chain.send("pruned")
        is_parent = chain.is_finished and chain.may_fork
        if self.limits.states and chain.slots and (is_parent or len(chain.slots) == chain.num_shared):
            self.pool.keep_state(chain.slots, chain.state)
        if chain.is_finished:
            if is_parent:
                self._forking.add(chain.steering)
                self.pool.keep_for_forks(chain.slots, chain.steering)
            self._evict(chain, keep=0 if chain.is_fork else chain.num_shared)

    def _by_priority(self) -> list[Seq]:
        """Problems that prune take turns, best chain first; the others run in order of arrival."""
        problems: dict[Steering, list[ChainSeq]] = {}
        for seq in self.seqs:
            if isinstance(seq, ChainSeq):
                problems.setdefault(seq.steering, []).append(seq)
        ranked: list[tuple[int, Seq]] = []
        for steering, chains in problems.items():
            if steering.best_first:
                ranked += enumerate(sorted(self._contenders(chains), key=lambda chain: -chain.logprob))
            else:
                ranked += ((0, chain) for chain in chains)
        ranked.sort(key=lambda entry: entry[0])
        return [*(seq for seq in self.seqs if isinstance(seq, ScoreSeq)), *(seq for _, seq in ranked)]

    def _contenders(self, chains: list[ChainSeq]) -> list[ChainSeq]:
        """Only a chain inside the cache sets the pace, or one that waits for room would stop all the others."""
        paces = [chain.logprob for chain in chains if chain.slots and self.limits.pauses]
        least = max(paces, default=-math.inf) * (1 + _LAG_SHARE) - _LAG_NATS
        return [chain for chain in chains if chain.logprob >= least]

    def _admit(self, seq: Seq, started: set[Steering]) -> bool:
        """A chain waits outside until there is ample room, so that an evicted one does not push another out."""
        if isinstance(seq, ChainSeq):
            self._share(seq)
            full = _FULL_FOR_NEW_CHAIN if seq.steering in started else _FULL_FOR_NEW_PROBLEM
            fits = self.pool.num_used + len(seq.ids) - len(seq.slots) <= full * self.pool.capacity
            num_inside = sum(bool(other.slots) for other in self.seqs if other is not seq)
            if num_inside and (not fits or 0 < self.limits.states <= num_inside):
                self._evict(seq)
                return False
            started.add(seq.steering)
        return True

    def _reserve(self, seq: Seq, budget: int, step: list[Work]) -> Work | None:
        if len(seq.ids) > self.pool.capacity:
            seq.fail(
                ConfigError(
                    f"a sequence of {len(seq.ids)} tokens does not fit the cache of {self.pool.capacity}; "
                    "raise cache_gb or lower sampling.max_tokens"
                )
            )
            return None
        self._share(seq)
        start = len(seq.slots)
        end = min(len(seq.ids), start + budget) if self.limits.packed else len(seq.ids)
        if self.limits.states and isinstance(seq, ChainSeq) and start < seq.num_shared:
            prompt = seq.ids[: seq.num_shared]
            if any(
                work.end <= len(prompt) and work.seq.ids[: len(prompt)] == prompt for work in step if not work.wanted
            ):
                return None  # a sibling is computing the state that it needs
            end = min(end, seq.num_shared)
        while self.pool.num_free < end - start:
            if not self.pool.drop_kept() and not self._evict_youngest(seq, step):
                return None
        self.pool.share(seq.slots, seq.ids, min(end, seq.wanted[0]), seq.is_long)  # those that lacked a state
        self.pool.grow(seq.slots, seq.ids, end, seq.is_long)
        return Work(seq, start, end, seq.wanted_before(end))

    def _share(self, seq: Seq) -> None:
        """Skip the tokens that are in the cache. A recurrent model can skip only to where a state was kept."""
        start = len(seq.slots)
        self.pool.share(seq.slots, seq.ids, seq.wanted[0], seq.is_long)
        if self.limits.states:
            ends = range(len(seq.slots), start, -1)
            self.pool.trim(seq.slots, next((end for end in ends if seq.slots[end - 1] in self.pool.states), start))
            if len(seq.slots) > start:
                seq.state = self.pool.states[seq.slots[-1]]

    def _drafts(self, step: list[Work], room: int) -> list[Work]:
        """A draft costs a row. If right it saves that row later, and its chain's share of a step."""
        chains = [seq for work in step if (seq := work.decoded_chain)]
        drafts: list[Work] = []
        for seq in chains:
            if (drafter := self._drafters.get(seq.steering)) is None:
                drafter = self._drafters[seq.steering] = NgramDrafter()
                seq.num_learned = 0
            drafter.learn(seq.ids, seq.num_learned)
            seq.num_learned = seq.num_accepted
            row = 1 + seq.num_accepted / _CONTEXT_PER_ROW
            likely = drafter.draft(seq.ids, _DRAFT_MARGIN * row / (row + _ROWS_PER_STEP / len(chains)))
            most = min(room - len(drafts), seq.num_left - 1)
            if self.limits.long_after and not seq.is_long:
                most = min(most, self.limits.long_after - len(seq.ids))
            seq.ids += list(islice(likely, most))
            self.pool.grow(seq.slots, seq.ids, len(seq.ids))
            drafts += [Work(seq, at, at + 1, (at,)) for at in seq.wanted[1:]]
        return drafts

    def _evict_youngest(self, needy: Seq, step: list[Work]) -> bool:
        """The victim keeps its tokens, and computes their keys and values again when it returns."""
        busy = {needy, *(work.seq for work in step)}
        victim = next((seq for seq in reversed(self.seqs) if seq.slots and seq not in busy), None)
        if victim:
            self._evict(victim)
        return victim is not None

    def _evict(self, seq: Seq, keep: int = 0) -> None:
        self.pool.release(seq.slots, keep)
        seq.state = None
