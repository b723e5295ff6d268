"""Attention over the slot cache, plugged into any model through transformers' `AttentionInterface`.

A step's tokens, from all its sequences, form one row with no padding. Each token attends to the slots of its own
sequence, by position, so neither pausing nor its neighbours can shift a sliding window.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any

import numpy as np
import torch
from torch import Tensor
from transformers import AttentionInterface

from .blocks import Block, reads_in_place
from .sequences import Seq, Work

ATTENTION_NAME = "orchestrator_slots"
_SLOTS_PER_CALL = 1000  # slots, which take about as long to read as one more call does


@dataclass
class KeyValueCache:
    capacity: int
    block_tokens: int  # how many slots one attention call gathers
    layers: list[tuple[Tensor, Tensor]] = field(default_factory=list)  # keys and values, each (slot, head, dim)
    has_window: bool = False

    @property
    def bytes_per_slot(self) -> int:
        return sum(part[0].nbytes for layer in self.layers for part in layer)


class Step:
    """One forward pass. `works` must be in the order given by `arrange`."""

    def __init__(self, works: Sequence[Work], cache: KeyValueCache, device: torch.device) -> None:
        self.works, self.cache = works, cache
        self.written = torch.tensor([slot for w in works for slot in w.seq.slots[w.start : w.end]], device=device)
        self.layer = 0
        self._blocks: dict[int | None, list[Block]] = {}

    def store(self, keys: Tensor, values: Tensor) -> tuple[Tensor, Tensor]:
        """Write the next layer's new keys and values, each (token, head, dim), and return that layer's cache."""
        if self.layer == len(self.cache.layers):
            size = self.cache.capacity
            self.cache.layers.append((keys.new_empty(size, *keys.shape[1:]), values.new_empty(size, *values.shape[1:])))
        all_keys, all_values = self.cache.layers[self.layer]
        self.layer += 1
        return all_keys.index_copy_(0, self.written, keys), all_values.index_copy_(0, self.written, values)

    def blocks(self, window: int | None, like: Tensor) -> list[Block]:
        if window not in self._blocks:
            self.cache.has_window |= window is not None
            families = groupby(self.works, _families(self.works, like))
            groups = [group for _, family in families for group in self._groups(family, window, like)]
            self._blocks[window] = [_block(group, window, like) for group in groups]
        return self._blocks[window]

    def _groups(self, works: Iterable[Work], window: int | None, like: Tensor) -> Iterator[list[Work]]:
        """Where the cache is read in place, nothing is gathered, and only a block's padding is to be kept small."""
        group: list[Work] = []
        unpadded = 0
        for work in works:
            keys = min(work.end, window or work.end)
            padded = keys * len(group)
            is_full = (
                padded - unpadded > _SLOTS_PER_CALL if reads_in_place(like) else padded + keys > self.cache.block_tokens
            )
            if group and (work.end - work.start > 1 or is_full):
                yield group
                group, unpadded = [], 0
            group.append(work)
            unpadded += keys
        yield group


def arrange(works: Sequence[Work], like: Tensor) -> list[Work]:
    """Decoding sequences first, by family, then shortest first: for little padding, and to keep drafts in order."""
    family = _families(works, like)
    return sorted(works, key=lambda work: (work.end - work.start > 1, family(work), work.end))


def _families(works: Sequence[Work], like: Tensor) -> Callable[[Work], int]:
    """Chains with one prompt are a family, named by its last shared slot, if that spares enough reading. Else -1."""
    if not reads_in_place(like):
        return lambda _: -1
    prompts: dict[Seq, tuple[int, int]] = {
        seq: (seq.slots[seq.num_prompt_tokens - 2], seq.num_prompt_tokens)
        for work in works
        if (seq := work.decoded_chain)
    }
    rows = Counter(prompts[work.seq] for work in works if work.seq in prompts)
    names = {seq: slot for seq, (slot, length) in prompts.items() if _pays(rows[slot, length], length)}
    return lambda work: names.get(work.seq, -1)


def _pays(rows: int, shared: int) -> bool:
    """Gathering the shared slots for a dense product costs as much as two rows that read them in place."""
    return (rows - 2) * shared >= _SLOTS_PER_CALL


def _block(works: list[Work], window: int | None, like: Tensor) -> Block:
    firsts = np.array([max(0, work.start + 1 - window) if window else 0 for work in works])
    length = max(work.end - first for work, first in zip(works, firsts, strict=True))
    slots = np.empty((len(works), length), dtype=np.int64)
    for row, work, first in zip(slots, works, firsts, strict=True):
        row[:] = work.seq.slots[first]  # padding must point at written memory: masking does not cancel a NaN
        row[: work.end - first] = work.seq.slots[first : work.end]
    queries = torch.from_numpy(np.array([range(work.start, work.end) for work in works]) - firsts[:, None])
    distance = queries.to(like.device)[:, None, :, None] - torch.arange(length, device=like.device)
    hidden = (distance < 0) | (distance >= window) if window else distance < 0
    mask = like.new_zeros(hidden.shape).masked_fill_(hidden, -torch.inf)
    shared = int((slots == slots[0]).all(0).argmin())
    return Block(torch.from_numpy(slots).to(like.device), mask, shared if _pays(len(works), shared) else 0)


def slot_attention(
    module: Any,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: Tensor | None,
    *,
    slot_step: Step,
    scaling: float | None = None,
    sliding_window: int | None = None,
    softcap: float | None = None,
    s_aux: Tensor | None = None,
    **_: Any,
) -> tuple[Tensor, None]:
    """Takes (1, head, token, dim) and returns (1, token, head, dim), as transformers expects."""
    keys, values = slot_step.store(key[0].transpose(0, 1), value[0].transpose(0, 1))
    queries, outputs, offset = query[0].transpose(0, 1), [], 0
    scale = query.shape[-1] ** -0.5 if scaling is None else scaling
    for block in slot_step.blocks(sliding_window, query):
        rows, _one, new, _keys = block.mask.shape
        own = queries[offset : offset + rows * new].unflatten(0, (rows, new)).transpose(1, 2)
        outputs.append(block.attend(own, keys, values, scale, softcap, s_aux).transpose(1, 2).flatten(0, 1))
        offset += rows * new
    return (torch.cat(outputs) if len(outputs) > 1 else outputs[0])[None], None


AttentionInterface.register(ATTENTION_NAME, slot_attention)
