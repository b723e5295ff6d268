"""The config keys of the `vllm` backend."""

import math
from collections.abc import Sequence
from dataclasses import field
from typing import Annotated, Any

from pydantic import Field

from ..checkpoint import ChatCheckpoint, Date, DType, has_accelerator, stored_precision
from ..options import Name, Share, options

_SPLITS = ("tensor_parallel_size", "pipeline_parallel_size", "data_parallel_size")
REQUIRED_ARGUMENTS = {"logprobs_mode": "raw_logprobs", "generation_config": "vllm"}
_OWN_ARGUMENTS = {  # engine arguments that cannot be passed through, with the key to use instead
    **{name: name for name in ("model", "revision", "dtype", "trust_remote_code")},
    "device_ids": "devices",
    "gpu_memory_utilization": "memory",
    **dict.fromkeys([*REQUIRED_ARGUMENTS, "tokenizer", "hf_token"]),
}


@options
class VLLMOptions(ChatCheckpoint):
    model: Name = "HuggingFaceTB/SmolLM2-1.7B-Instruct"  # a hub id or a folder
    revision: str | None = None  # a branch, tag or commit
    dtype: DType = "auto"  # auto is vLLM's choice
    trust_remote_code: bool = False  # run the model repository's own code
    chat_template: str | None = None  # a Jinja template to use instead of the model's
    devices: tuple[Annotated[int, Field(ge=0)], ...] = ()  # among the visible GPUs; by default the first
    memory: Share | None = None  # of each of those; by default 0.65, or what other engines have left
    engine_args: dict[str, Any] = field(default_factory=dict)  # such as tensor_parallel_size and max_model_len
    date: Date | None = None  # what the chat template takes for today: YYYY-MM-DD, or today

    def __post_init__(self) -> None:
        for name in sorted(_OWN_ARGUMENTS.keys() & self.engine_args.keys()):
            instead = f"; use the key {_OWN_ARGUMENTS[name]}" if _OWN_ARGUMENTS[name] else ""
            raise ValueError(f"engine_args.{name} cannot be passed through{instead}")

    @property
    def precision(self) -> str:
        """The dtype in which the model runs on this machine. For `auto`, vLLM takes 16 bits even on a CPU."""
        if self.dtype != "auto":
            return self.dtype
        if stored_precision(self.source, self.revision) == "float16" or (has_accelerator() and _lacks_bfloat16()):
            return "float16"
        return "bfloat16"

    @property
    def gpus(self) -> Sequence[int]:
        return self.devices or range(math.prod(self.engine_args.get(name, 1) for name in _SPLITS))

    @property
    def placement(self) -> dict[str, Any]:
        """Several devices mean tensor parallelism, unless the engine's arguments split the model otherwise."""
        if not self.devices:
            return {}
        is_split = not self.engine_args.keys().isdisjoint(_SPLITS)
        return {"device_ids": list(self.devices)} | ({} if is_split else {"tensor_parallel_size": len(self.devices)})


def _lacks_bfloat16() -> bool:
    """NVIDIA's GPUs before Ampere do."""
    import torch

    return torch.cuda.is_available() and torch.cuda.get_device_capability() < (8, 0)
