"""One problem's dealings with the store: what it found there, what it paid for, and what may be kept.

Chains that were cut short are the unlikely and the long ones. Where a seed does not reproduce a chain, keeping the
others and redrawing only those would bias the pool, so such chains are kept as a whole pool or not at all.
"""

import asyncio
from collections.abc import Sequence
from concurrent.futures import Future

from ..backends import Chunk, Spend
from .database import StoreClient
from .entries import Detail, Entry, Reply
from .keys import Keys


class StoreSession:
    def __init__(self, store: StoreClient | None, scope: Keys = (), replies: dict[str, Reply] | None = None) -> None:
        """With `replies`, those of an earlier attempt, nothing else may be asked of any backend."""
        self.store, self.scope, self.is_simulation = store, scope, replies is not None
        self.replies = {} if replies is None else replies
        self.paid = Spend()
        self.was_cut = False  # a fresh chain was stopped before its end
        self._has_drawn = self._has_failed = False
        self._delivered: dict[str, Chunk] = {}  # each chain, as far as the loop saw it
        self._held: list[Entry] = []  # until the pool is known to be whole
        self._writes: list[Future[None]] = []

    async def recall(self, keys: Keys, detail: Detail, is_chain: bool = False) -> Entry | None:
        """For a chain, what an identical run saw of it comes first."""
        key = keys[0]
        if self.is_simulation:
            return Entry(key, self.replies[key]) if key in self.replies else None
        if self.store is None:
            return None
        scoped = [scope + own for scope, own in zip(self.scope, keys, strict=True) if is_chain]
        entry = await asyncio.shield(asyncio.wrap_future(self.store.get([*scoped, *keys], detail)))
        if entry:
            self.replies[key] = entry.reply
        return entry

    def keep(self, key: str, reply: Reply, hold: bool = False) -> None:
        if hold:
            self._held.append(Entry(key, reply))
        else:
            self._write([Entry(key, reply)])

    def note_chain(self, key: str, chain: Chunk, is_fresh: bool) -> None:
        self._delivered[key] = chain
        self._has_drawn |= is_fresh
        self.was_cut |= is_fresh and chain.finish_reason == "pruned"
        self._has_failed |= chain.finish_reason == "error"

    @property
    def num_chains(self) -> int:
        return len(self._delivered)

    def keep_pool(self, for_all_runs: bool, for_identical_runs: bool) -> None:
        if self._has_failed:
            return
        if for_all_runs and not self.was_cut:
            self._write(self._held)
        elif for_identical_runs and self._has_drawn:
            self._write([Entry(self.scope[0] + key, chain) for key, chain in self._delivered.items()])

    async def flush(self) -> None:
        for write in self._writes:
            await asyncio.shield(asyncio.wrap_future(write))

    def _write(self, entries: Sequence[Entry]) -> None:
        if self.store and entries:
            self._writes.append(self.store.put(entries))
