"""Loads a model, finds by trial whether its steps can be packed, and sizes its batch and cache."""

import logging
from typing import Any

import torch

from .attention import ATTENTION_NAME, KeyValueCache
from .config import HFOptions
from .layers import PackedLayers, long_rope_threshold
from .linear import pack_linear_layers
from .runner import PackedRunner, Runner, SerialRunner
from .scheduler import Limits
from .sequences import ScoreSeq, Work
from .weights import free_memory, load_weights, pick_device

log = logging.getLogger("orchestrator")
_CPU_CACHE_BYTES = 4e9
_PACKED_KINDS = {"full_attention", "sliding_attention", "attention", "linear_attention", "conv", "mamba"}
_STATE_SHARE = 0.5  # of a recurrent model's cache memory


def load_runner(config: HFOptions) -> Runner:
    device = pick_device(config.device)
    origin = {"revision": config.revision, "trust_remote_code": config.trust_remote_code}
    model = load_weights(config.source, device, config.dtype, **origin)
    on_cpu, text_config = device.type == "cpu", model.config.get_text_config()
    chains, tokens, block_bytes = (32, 512, 4e6) if on_cpu else (128, 2048, 5e8)
    chains, long_after = config.batch_size or chains, long_rope_threshold(text_config)
    layers = PackedLayers(model)
    if not (trial := _switch_to_slots(model, layers)):
        log.info("%s cannot use the shared cache, so its chains are computed one at a time", config.model)
        slots = max(getattr(text_config, "max_position_embeddings", 0), 2**16)
        return SerialRunner(model, Limits(chains, tokens, slots, packed=False, pauses=True, long_after=long_after))
    probed, state_bytes = trial
    free = free_memory(device)
    default = min(free / 2, _CPU_CACHE_BYTES) if on_cpu else free * 0.4  # a second model may follow
    memory = config.cache_gb * 1e9 if config.cache_gb else default
    states = max(int(memory * _STATE_SHARE / (1.5 * state_bytes)), 2) if state_bytes else 0  # half as many are kept
    slots = int(memory * (1 - _STATE_SHARE * bool(states)) / probed.bytes_per_slot)
    block_tokens = int(block_bytes * len(probed.layers) / probed.bytes_per_slot)
    has_experts = any("expert" in name for name, _ in model.named_modules())  # each row reads weights of its own
    drafts = on_cpu and model.dtype == torch.float32 and not has_experts and not states  # a state cannot be rewound
    limits = Limits(
        chains,
        max(tokens, chains),
        slots,
        packed=True,
        pauses=on_cpu,
        drafts=drafts,
        states=states,
        long_after=long_after,
    )
    return PackedRunner(model, limits, block_tokens, layers)


@torch.inference_mode()
def _switch_to_slots(model: Any, layers: PackedLayers) -> tuple[KeyValueCache, int] | None:
    """Move the model to slot attention, if its config allows that and a trial gives the model's own logits.

    Returns the trial's cache, and the bytes of one sequence's recurrent state.
    """
    config = model.config.get_text_config()
    window = "sliding_attention" if getattr(config, "sliding_window", None) else "full_attention"
    kinds = set(getattr(config, "layer_types", None) or [window])
    if kinds - _PACKED_KINDS or not (model.is_backend_compatible() or (layers.is_recurrent and model._supports_sdpa)):
        return None
    pack_linear_layers(model)
    runner = PackedRunner(model, Limits(2, 8, 8, packed=True), 8, layers)
    other, seq = (ScoreSeq([*ids, 0], {len(ids): (0, 0)}) for ids in ([3, 2, 9], [4, 5, 6, 7, 8]))
    other.slots.extend([0, 1, 2])
    seq.slots.extend([3, 4, 5, 6, 7])
    expected = model(torch.tensor([seq.ids], device=model.device), use_cache=False).logits[0, -1].float()
    model.set_attn_implementation(ATTENTION_NAME)
    try:
        runner.logits([Work(other, 0, 2, ()), Work(seq, 0, 2, ())])
        runner.logits([Work(seq, 2, 4, ())])
        logits = runner.logits([Work(other, 2, 3, ()), Work(seq, 4, 5, (4,))])[0]
        error = (logits - expected).norm() / (expected - expected.mean()).norm()
        agrees = error < (1e-3 if model.dtype == torch.float32 else 0.1)
    except (TypeError, ValueError, RuntimeError, LookupError, AttributeError):
        agrees = False
    if agrees and runner.cache.layers and runner.cache.has_window == ("sliding_attention" in kinds):
        return runner.cache, sum(part.nbytes for state in (seq.state or {}).values() for part in state)
    model.set_attn_implementation("eager")
    return None
