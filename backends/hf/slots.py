"""Book-keeping for the key-value cache: one slot per token, shared by all sequences that begin alike."""

from array import array
from collections.abc import Hashable, Sequence
from typing import Any, TypeAlias

Slots: TypeAlias = "array[int]"
_Edge = tuple[int, int]  # the slot before and a token; at the start, -1, or -2 under LongRoPE's long factors

_SPARE_SHARE = 0.125  # of the capacity, for prompts that nothing is using just now


class SlotPool:
    """A slot is free, in use by running sequences, or idle: kept only because a later sequence may begin alike."""

    def __init__(self, capacity: int, shares_prefixes: bool, most_states: int = 0) -> None:
        self.capacity, self.shares_prefixes, self.most_states = capacity, shares_prefixes, most_states
        self.states: dict[int, Any] = {}  # a recurrent model's, after some slots; only there can a sequence go on
        self.num_used = 0  # by running sequences
        self._users: list[int] = []  # per slot; slots are first used in order, so untouched memory stays unmapped
        self._keepers: list[int] = []  # per slot, the kept sequences that hold it
        self._free: list[int] = []
        self._tree: dict[_Edge, int] = {}
        self._edges: dict[int, _Edge] = {}
        # Kept sequences by last slot, oldest first: prompts, and chains that may yet be forked, with their owners.
        self._prompts: dict[int, Slots] = {}
        self._parents: dict[tuple[Hashable, int], Slots] = {}

    @property
    def num_free(self) -> int:
        return self.capacity - len(self._users) + len(self._free)

    @property
    def num_idle(self) -> int:
        return self.capacity - self.num_free - self.num_used

    def share(self, slots: Slots, ids: Sequence[int], end: int, is_long: bool = False) -> None:
        """Extend `slots`, up to position `end`, by the slots that already hold the next tokens of `ids`."""
        while len(slots) < end and (slot := self._tree.get(_edge(slots, ids, is_long))) is not None:
            self.num_used += not self._users[slot]
            self._users[slot] += 1
            slots.append(slot)

    def grow(self, slots: Slots, ids: Sequence[int], end: int, is_long: bool = False) -> None:
        """Extend `slots` by new ones. Others may share these at once: each layer writes a step before it reads."""
        while len(slots) < end:
            if not self._free:
                self._free.append(len(self._users))
                self._users.append(0)
                self._keepers.append(0)
            slot, edge = self._free.pop(), _edge(slots, ids, is_long)
            self._users[slot] = 1
            self.num_used += 1
            if self.shares_prefixes and self._tree.setdefault(edge, slot) == slot:
                self._edges[slot] = edge
            slots.append(slot)

    def release(self, slots: Slots, keep: int = 0) -> None:
        """Empty `slots`. The first `keep` stay findable while there is room, for the prompt's later chains."""
        if self.shares_prefixes and (prompt := slots[:keep]) and prompt[-1] not in self._prompts:
            self._prompts[prompt[-1]] = self._kept(prompt)
        self.trim(slots, 0)
        while self._prompts and self.num_idle > _SPARE_SHARE * self.capacity and not self._parents:
            self.drop_kept()

    def keep_for_forks(self, slots: Slots, owner: Hashable) -> None:
        """They stay findable until `forget(owner)`, unless running sequences need the room."""
        if self.shares_prefixes and slots and (owner, slots[-1]) not in self._parents:
            self._parents[owner, slots[-1]] = self._kept(slots[:])

    def keep_state(self, slots: Slots, state: Any) -> None:
        """Until its slot is freed, or it is the oldest of too many."""
        self.states[slots[-1]] = state
        if len(self.states) > self.most_states:
            del self.states[next(iter(self.states))]

    def forget(self, owner: Hashable) -> None:
        for key in [key for key in self._parents if key[0] is owner]:
            self._let_go(self._parents.pop(key))

    def trim(self, slots: Slots, end: int) -> None:
        """Give back the slots from position `end` on."""
        for slot in slots[end:]:
            self._users[slot] -= 1
            if not self._users[slot]:
                self.num_used -= 1
                self._free_if_unheld(slot)
        del slots[end:]

    def drop_kept(self) -> bool:
        """Let go of the oldest kept prompt, or failing that the oldest parent. False if there is none."""
        if self._prompts:
            self._let_go(self._prompts.pop(next(iter(self._prompts))))
        elif self._parents:
            self._let_go(self._parents.pop(next(iter(self._parents))))
        else:
            return False
        return True

    def _kept(self, slots: Slots) -> Slots:
        for slot in slots:
            self._keepers[slot] += 1
        return slots

    def _let_go(self, slots: Slots) -> None:
        for slot in slots:
            self._keepers[slot] -= 1
            self._free_if_unheld(slot)

    def _free_if_unheld(self, slot: int) -> None:
        if not self._users[slot] and not self._keepers[slot]:
            self._free.append(slot)
            self.states.pop(slot, None)
            if slot in self._edges:
                del self._tree[self._edges.pop(slot)]


def _edge(slots: Slots, ids: Sequence[int], is_long: bool) -> _Edge:
    return slots[-1] if slots else -1 - is_long, ids[len(slots)]
