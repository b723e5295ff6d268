"""Loads a model's weights onto a device, if they fit."""

import warnings
from pathlib import Path
from typing import Any

import psutil
import torch
from safetensors import SafetensorError
from transformers import (
    MODEL_FOR_CAUSAL_LM_MAPPING,
    MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING,
    AutoConfig,
    AutoModelForCausalLM,
    AutoModelForImageTextToText,
)

from ..checkpoint import base_of, stored_precision
from ..errors import ConfigError, one_line, require_extra

_GB = 1e9
_HEADROOM = 1.1


def pick_device(name: str) -> torch.device:
    if name == "auto":
        return torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")
    try:
        return torch.empty(0, device=name).device
    except (RuntimeError, AssertionError) as error:
        raise ConfigError(f"cannot use the device {name!r}: {one_line(error)}") from error


def free_memory(device: torch.device) -> int:
    """In bytes. A container's limit counts, since exceeding it kills the process."""
    if device.type == "cuda":
        return torch.cuda.mem_get_info(device)[0]
    available, limit = int(psutil.virtual_memory().available), Path("/sys/fs/cgroup/memory.max")
    if limit.exists() and (text := limit.read_text().strip()).isdigit():
        return min(available, int(text) - int(psutil.Process().memory_info().rss))
    return available


def load_weights(
    source: str, device: torch.device, dtype: str, auto_class: Any = AutoModelForCausalLM, **origin: Any
) -> Any:
    """A checkpoint, or a PEFT adapter on its base. `origin` is `revision` and `trust_remote_code`."""
    revision = origin["revision"]
    base, base_revision = base_of(source, revision)
    if base != source:
        require_extra("train", "peft")
    if dtype == "auto":
        dtype = "float32" if device.type == "cpu" else stored_precision(source, revision)
    model = _load_checkpoint(base, auto_class, getattr(torch, dtype), device, origin | {"revision": base_revision})
    if base != source:
        model = _with_adapter(model, source, revision)
    return model.to(device).eval().requires_grad_(False)


def _load_checkpoint(
    source: str, auto_class: Any, precision: torch.dtype, device: torch.device, origin: dict[str, Any]
) -> Any:
    """Attention is eager: the one kind that honours every config."""
    try:
        config = AutoConfig.from_pretrained(source, **origin)
        if auto_class is AutoModelForCausalLM and _is_only_multimodal(config):
            auto_class = AutoModelForImageTextToText
        if not hasattr(config, "quantization_config"):
            with torch.device("meta"):
                skeleton = auto_class.from_config(config, trust_remote_code=origin["trust_remote_code"])
            check_fit(source, skeleton.num_parameters(), precision, free_memory(device), device.type == "cuda")
        model, report = auto_class.from_pretrained(
            source, dtype=precision, attn_implementation="eager", output_loading_info=True, **origin
        )
    except ConfigError:
        raise
    except (OSError, ValueError, ImportError, RuntimeError, SafetensorError) as error:
        raise ConfigError(f"cannot load the model {source!r}: {one_line(error)}") from error
    if missing := sorted(report["missing_keys"]):
        raise ConfigError(f"{source} has no weights for {missing[0]}, which would be left random")
    return model


def _is_only_multimodal(config: Any) -> bool:
    """As Mistral 3 is: transformers has no class for its language model alone."""
    is_causal = type(config) in MODEL_FOR_CAUSAL_LM_MAPPING or "AutoModelForCausalLM" in getattr(config, "auto_map", ())
    return not is_causal and type(config) in MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING


def _with_adapter(model: Any, source: str, revision: str | None) -> Any:
    """It is merged only into float32 weights, since half precision would round most of it away."""
    from peft import PeftConfig, PeftModel

    try:
        config = PeftConfig.from_pretrained(source, revision=revision)
        if config.is_prompt_learning:
            raise ValueError("it is a learned prompt, and changes no weights")
        adapted = PeftModel(model, config)
        with warnings.catch_warnings(action="ignore"):  # of unmatched weights, which are refused below
            report = adapted.load_adapter(source, "default", revision=revision, torch_device="cpu")
        if unmatched := [*report.missing_keys, *report.unexpected_keys]:
            raise ValueError(f"{unmatched[0]} does not match its base model")
    except (OSError, ValueError, RuntimeError, SafetensorError) as error:
        raise ConfigError(f"cannot load the adapter {source!r}: {one_line(error)}") from error
    return adapted.merge_and_unload() if model.dtype == torch.float32 else adapted.get_base_model()


def check_fit(source: str, parameters: int, dtype: torch.dtype, free: int, on_gpu: bool = False) -> None:
    needed = parameters * dtype.itemsize * _HEADROOM
    if needed > free:
        halved = dtype.itemsize > 2 and needed / 2 <= free
        advice = "set dtype=bfloat16 for it, or use" if halved else "use"
        elsewhere = "; vLLM (generator=vllm) can split a model over GPUs, and load quantised ones" if on_gpu else ""
        raise ConfigError(
            f"{source} needs {needed / _GB:.1f} GB in {str(dtype).removeprefix('torch.')} and {free / _GB:.1f} GB are "
            f"free; {advice} a smaller model, such as HuggingFaceTB/SmolLM2-360M-Instruct{elsewhere}"
        )
