"""One forward pass per step: packed where the model allows it, else a sequence at a time with its own cache."""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from .attention import KeyValueCache, Step, arrange
from .lane import Lane
from .layers import PackedLayers
from .sampler import read_logits
from .scheduler import Limits
from .sequences import Reading, Seq, Work


class Runner(ABC):
    def __init__(self, model: Any, limits: Limits) -> None:
        self.model, self.limits = model, limits
        self.device: torch.device = model.device
        self._like = torch.empty(0, device=self.device, dtype=model.dtype)
        self.lane = Lane.of(self.device)

    @torch.inference_mode()
    def read(self, step: Sequence[Work]) -> dict[Seq, list[Reading]]:
        works = arrange(step, self._like)
        logits = self.logits(works)
        return read_logits(works, logits) if any(work.wanted for work in works) else {}

    @abstractmethod
    def logits(self, works: Sequence[Work]) -> Tensor:
        """One row for each wanted position, and no others."""

    def _inputs(self, works: Sequence[Work]) -> dict[str, Any]:
        ids: list[int] = []
        keep: list[int] = []
        for seq, start, end, wanted in works:
            keep += [len(ids) + at - start for at in wanted]
            ids += seq.ids[start:end]
        rows = torch.tensor(keep or [0], device=self.device)
        return {"input_ids": torch.tensor([ids], device=self.device), "logits_to_keep": rows}


class PackedRunner(Runner):
    def __init__(self, model: Any, limits: Limits, block_tokens: int, layers: PackedLayers) -> None:
        super().__init__(model, limits)
        self.cache, self.layers = KeyValueCache(limits.slots, block_tokens), layers

    def logits(self, works: Sequence[Work]) -> Tensor:
        positions = torch.tensor([[at for work in works for at in range(work.start, work.end)]], device=self.device)
        step = Step(works, self.cache, self.device)
        with self.layers.stepping(works):
            output = self.model(**self._inputs(works), position_ids=positions, use_cache=False, slot_step=step)
        return output.logits[0]  # type: ignore[no-any-return]


class SerialRunner(Runner):
    """For models whose layers cannot be packed, such as those with attention code of their own."""

    def logits(self, works: Sequence[Work]) -> Tensor:
        known = inspect.signature(self.model.forward).parameters
        name = next(name for name in ("cache", "past_key_values", "cache_params") if name in known)
        rows = []
        for work in works:
            inputs = self._inputs([work])
            keep = slice(None) if "logits_to_keep" in known else inputs.pop("logits_to_keep")
            output = self.model(**inputs, **{name: work.seq.state}, use_cache=True)
            work.seq.state = output[name]
            rows.append(output.logits[0, keep])
        return torch.cat(rows)
