"""One forward pass per step: packed where the model allows it, else a sequence at a time with its own cache."""

import inspect
import logging
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from .attention import ATTENTION_NAME, KeyValueCache, Step, arrange
from .config import HFOptions
from .lane import Lane
from .linear import pack_linear_layers
from .sampler import read_logits
from .scheduler import Limits
from .sequences import Reading, ScoreSeq, Seq, Work
from .weights import free_memory, load_weights, pick_device

log = logging.getLogger("orchestrator")
_CPU_CACHE_BYTES = 4e9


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
    def __init__(self, model: Any, limits: Limits, block_tokens: int) -> None:
        super().__init__(model, limits)
        self.cache = KeyValueCache(limits.slots, block_tokens)

    def logits(self, works: Sequence[Work]) -> Tensor:
        positions = torch.tensor([[at for work in works for at in range(work.start, work.end)]], device=self.device)
        step = Step(works, self.cache, self.device)
        output = self.model(**self._inputs(works), position_ids=positions, use_cache=False, slot_step=step)
        return output.logits[0]  # type: ignore[no-any-return]


class SerialRunner(Runner):
    """For models with recurrent layers, or any other state that is not keys and values."""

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


def load_runner(config: HFOptions) -> Runner:
    device = pick_device(config.device)
    model = load_weights(
        config.source, device, config.dtype, revision=config.revision, trust_remote_code=config.trust_remote_code
    )
    chains, tokens, block_bytes = (32, 512, 4e6) if device.type == "cpu" else (128, 2048, 5e8)
    chains = config.batch_size or chains
    if not (probed := _switch_to_slots(model)):
        log.info("%s cannot use the shared cache, so its chains are computed one at a time", config.model)
        context = getattr(model.config.get_text_config(), "max_position_embeddings", 0)
        return SerialRunner(model, Limits(chains, tokens, max(context, 2**16), packed=False, pauses=True))
    free = free_memory(device)
    default = min(free / 2, _CPU_CACHE_BYTES) if device.type == "cpu" else free * 0.4  # a second model may follow
    slots = int((config.cache_gb * 1e9 if config.cache_gb else default) / probed.bytes_per_slot)
    block_tokens = int(block_bytes * len(probed.layers) / probed.bytes_per_slot)
    on_cpu = device.type == "cpu"
    has_experts = any("expert" in name for name, _ in model.named_modules())  # each row reads weights of its own
    drafts = on_cpu and model.dtype == torch.float32 and not has_experts
    limits = Limits(chains, max(tokens, chains), slots, packed=True, pauses=on_cpu, drafts=drafts)
    return PackedRunner(model, limits, block_tokens)


@torch.inference_mode()
def _switch_to_slots(model: Any) -> KeyValueCache | None:
    """Move the model to slot attention, if its config allows that and a trial gives the model's own logits."""
    config = model.config.get_text_config()
    window = "sliding_attention" if getattr(config, "sliding_window", None) else "full_attention"
    kinds = set(getattr(config, "layer_types", None) or [window])
    rope = str(getattr(config, "rope_parameters", ""))  # these two kinds rotate by the longest sequence in a batch
    if kinds - {"full_attention", "sliding_attention"} or "longrope" in rope or "dynamic" in rope:
        return None
    if not model.is_backend_compatible():
        return None
    pack_linear_layers(model)
    runner = PackedRunner(model, Limits(2, 8, 8, packed=True), 8)
    other, seq = (ScoreSeq([*ids, 0], {len(ids): (0, 0)}) for ids in ([3, 2], [4, 5, 6, 7]))
    other.slots.extend([0, 1])
    seq.slots.extend([2, 3, 4, 5])
    expected = model(torch.tensor([seq.ids], device=model.device), use_cache=False).logits[0, -1].float()
    model.set_attn_implementation(ATTENTION_NAME)
    try:
        runner.logits([Work(other, 0, 2, ()), Work(seq, 0, 3, ())])
        error = (runner.logits([Work(seq, 3, 4, (3,))])[0] - expected).norm() / (expected - expected.mean()).norm()
        agrees = error < (1e-3 if model.dtype == torch.float32 else 0.1)
    except (TypeError, RuntimeError, IndexError):
        agrees = False
    if agrees and runner.cache.layers and runner.cache.has_window == ("sliding_attention" in kinds):
        return runner.cache
    model.set_attn_implementation("eager")
    return None
