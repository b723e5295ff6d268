"""One problem's dealings with the store: what it found there, what it paid for, and what may be kept.

Chains that were cut short are the unlikely and the long ones. Where a seed does not reproduce a chain, keeping the
others and redrawing only those would bias the pool, so such chains are kept as a whole pool or not at all. A chain that
failed is another matter: drawing it alone until it succeeds gives the same pool as drawing them all until all do.
"""

import asyncio
from collections.abc import AsyncIterator, Sequence
from concurrent.futures import Future
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from typing import TypeVar

from ..backends import Chunk, Spend, StorageError
from ..records.candidate import Candidate
from .database import StoreClient
from .entries import Detail, Entry, Filtered, Overflow, Reply
from .keys import Keys

T = TypeVar("T")
_CLAIM_EVERY = 0.2  # seconds


@dataclass(frozen=True)
class Activity:
    """Work under way, as of now."""

    paid: Spend = field(default_factory=Spend)  # with the chains that are still being written
    chains: int = 0
    chains_done: int = 0
    waiting: int = 0  # problems that another process is drawing

    def __add__(self, other: "Activity") -> "Activity":
        return Activity(**{name: value + getattr(other, name) for name, value in vars(self).items()})


class StoreSession:
    def __init__(self, store: StoreClient | None, scope: Keys = (), replies: dict[str, Reply] | None = None) -> None:
        """With `replies`, those of an earlier attempt, nothing else may be asked of any backend."""
        self.store, self.scope, self.is_simulation = store, scope, replies is not None
        self.replies = {} if replies is None else replies
        self.paid = Spend()  # for the calls that have ended
        self.live: set[Candidate] = set()  # the chains that a backend is writing
        self.was_cut = False  # a fresh chain was stopped before its end
        self._has_drawn = self._has_failed = self._is_waiting = False
        self._delivered: dict[str, Chunk | Filtered] = {}  # each chain, as far as the loop saw it
        self._held: list[Entry] = []  # until the pool is known to be whole
        self._overflows: list[Entry] = []  # until they are known to have been got round
        self._writes: list[Future[None]] = []

    @property
    def activity(self) -> Activity:
        """Any thread may ask. A chain leaves `live` before it joins `paid`, so in this order none counts twice."""
        paid, done, live = self.paid, self.num_chains, list(self.live)
        return Activity(sum((chain.spend for chain in live), paid), done + len(live), done, self._is_waiting)

    @property
    def num_chains(self) -> int:
        return len(self._delivered)

    @asynccontextmanager
    async def claiming(self, pool: str) -> AsyncIterator[None]:
        """Waits for any other process that is drawing `pool`, and lets the next in once all that is kept is written."""
        if self.store is None:
            yield
            return
        try:
            while not await _result(self.store.claim(pool)):
                self._is_waiting = True
                await asyncio.sleep(_CLAIM_EVERY)
            self._is_waiting = False
            yield
            for write in self._writes:
                await _result(write)
        finally:
            with suppress(StorageError):  # a store that is closed holds no claims
                self.store.release(pool)

    async def recall(self, keys: Keys, detail: Detail, is_chain: bool = False) -> Entry | None:
        """For a chain, what an identical run saw of it comes first."""
        key = keys[0]
        if self.is_simulation:
            return Entry(key, self.replies[key]) if key in self.replies else None
        if self.store is None:
            return None
        scoped = [scope + own for scope, own in zip(self.scope, keys, strict=False) if is_chain]
        if entry := await _result(self.store.get([*scoped, *keys], detail)):
            self.replies[key] = entry.reply
        return entry

    def keep(self, key: str, reply: Reply, hold: bool = False) -> None:
        if isinstance(reply, Overflow):
            self._overflows.append(Entry(key, reply))
        elif hold:
            self._held.append(Entry(key, reply))
        else:
            self._write([Entry(key, reply)])

    def note_chain(self, key: str, chain: Chunk | Filtered, is_fresh: bool) -> None:
        self._delivered[key] = chain
        self._has_drawn |= is_fresh
        if isinstance(chain, Chunk):
            self.was_cut |= is_fresh and chain.finish_reason == "pruned"
            self._has_failed |= chain.finish_reason == "error"

    def keep_overflows(self) -> None:
        """Only for a problem that was decided: one that failed may fit once the server has a longer window."""
        self._write(self._overflows)

    def keep_pool(self, for_all_runs: bool, for_identical_runs: bool) -> None:
        """A filter that lets no chain through has refused the problem, which is asked again as any failure is."""
        if all(isinstance(chain, Filtered) for chain in self._delivered.values()):
            return
        if for_all_runs and not self.was_cut:
            self._write(self._held)
        elif for_identical_runs and self._has_drawn and not self._has_failed:  # a redrawn chain would move the cuts
            self._write([Entry(self.scope[0] + key, chain) for key, chain in self._delivered.items()])

    def _write(self, entries: Sequence[Entry]) -> None:
        if self.store and entries:
            self._writes.append(self.store.put(entries))


async def _result(future: Future[T]) -> T:
    return await asyncio.shield(asyncio.wrap_future(future))
