"""Lets layers that assume one sequence a row run on a packed step: recurrent mixers, and LongRoPE."""

import inspect
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import groupby
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import pad
from transformers.cache_utils import Cache, LinearAttentionLayer

from .sequences import Seq, Work

LayerState = tuple[Tensor, ...]  # a mixer's convolution window, and its recurrent state if it has one


def long_rope_threshold(config: Any) -> int | None:
    """The length past which LongRoPE rotates a whole sequence by other factors."""
    rope = getattr(config, "rope_parameters", None) or {}
    return rope["original_max_position_embeddings"] if rope.get("rope_type") == "longrope" else None


class PackedLayers:
    """Outside `stepping`, the model's layers work as they did."""

    def __init__(self, model: Any) -> None:
        self._works: Sequence[Work] = ()
        self._states: dict[Seq, dict[int, LayerState]] = {}  # after the step under way
        threshold = long_rope_threshold(model.config.get_text_config())
        mixers = [module for module in model.modules() if _is_mixer(module)]
        self.is_recurrent = bool(mixers)
        for mixer in mixers:
            known = inspect.signature(mixer.forward).parameters
            name = next((name for name in ("cache_params", "past_key_values") if name in known), "cache")
            mixer.forward = partial(self._mix, mixer.forward, mixer.layer_idx, name)
        for module in model.modules():
            if threshold and getattr(module, "rope_type", None) == "longrope":
                module.forward = partial(self._rotate, module.forward, threshold)

    @contextmanager
    def stepping(self, works: Sequence[Work]) -> Iterator[None]:
        """A sequence's state is replaced, and never changed in place, since others may start from it."""
        self._works, self._states = works, {work.seq: {} for work in works if self.is_recurrent}
        try:
            yield
            for seq, state in self._states.items():
                seq.state = state
        finally:
            self._works, self._states = (), {}

    def _mix(self, forward: Callable[..., Tensor], layer: int, cache_name: str, *args: Any, **kwargs: Any) -> Tensor:
        """Sequences that decode share a call; each other has its own."""
        if not self._works:
            return forward(*args, **kwargs)
        batches = [list(batch) for _, batch in groupby(self._works, _batch_key)]
        sizes = [sum(work.end - work.start for work in batch) for batch in batches]
        hidden, outputs = (args[0] if args else kwargs["hidden_states"])[0], []
        for batch, rows in zip(batches, hidden.split(sizes), strict=True):
            cache = _cache_of([work.seq.state[layer] for work in batch if work.start], layer)
            outputs.append(forward(rows.unflatten(0, (len(batch), -1)), **{cache_name: cache}).flatten(0, 1))
            parts = (cache.layers[layer].conv_states[0], cache.layers[layer].recurrent_states[0])
            for row, work in enumerate(batch):
                self._states[work.seq][layer] = tuple(part[row].clone() for part in parts if part is not None)
        return torch.cat(outputs)[None]

    def _rotate(
        self, forward: Callable[..., tuple[Tensor, ...]], threshold: int, hidden: Tensor, position_ids: Tensor
    ) -> tuple[Tensor, ...]:
        """The model picks its factors by the highest position it is given; here each sequence gets its own."""
        if not self._works:
            return forward(hidden, position_ids)
        flags = [work.seq.is_long for work in self._works for _ in range(work.start, work.end)]
        is_long = torch.tensor(flags, device=hidden.device)[:, None]
        shorts = forward(hidden, position_ids.clamp(max=threshold - 1))
        longs = forward(hidden, pad(position_ids, (0, 1), value=threshold))
        return tuple(torch.where(is_long, long[:, :-1], short) for short, long in zip(shorts, longs, strict=True))


def _is_mixer(module: nn.Module) -> bool:
    """Mamba, gated DeltaNet and LFM2 layers all begin with a short convolution over the sequence."""
    return hasattr(module, "layer_idx") and any(isinstance(child, nn.Conv1d) for child in module.children())


def _batch_key(work: Work) -> object:
    return None if work.start and work.end - work.start == 1 else work.seq


def _cache_of(states: Sequence[LayerState], layer: int) -> Any:
    """transformers' cache for one call of one mixer, with a row for each state. With none, a sequence begins."""
    cache = Cache(layers=[LinearAttentionLayer()] * (layer + 1))
    updates = (cache.update_conv_state, cache.update_recurrent_state)
    for update, rows in zip(updates, zip(*states, strict=True), strict=False):
        update(torch.stack(rows), layer)
    return cache
