"""From our settings to those of transformers, TRL and PEFT."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from peft import LoraConfig
from transformers.integrations import get_available_reporting_integrations

from ..backends import VLLM, ConfigError, one_line
from .settings import Lora, Progrs, TrainSettings

_KEPT_CHECKPOINTS = 2
# Each would change the advantage, the groups or the log behind the trainer's back.
_REFUSED = ("generation_batch_size", "reward_weights", "multi_objective_aggregation", "eval_strategy", "eval_steps")


def build_arguments(
    kind: Any, settings: TrainSettings, checkpoints: Path, fixed: Mapping[str, Any], defaults: Mapping[str, Any]
) -> Any:
    """`settings.trainer` may replace `defaults`, but nothing that is `fixed`."""
    device = settings.generator.device if hasattr(settings.generator, "device") else "auto"
    if device not in ("auto", "cpu", "cuda", "cuda:0", "mps"):
        raise ConfigError(f"training cannot choose generator.device={device}; set CUDA_VISIBLE_DEVICES instead")
    on_cpu = device == "cpu" or not torch.accelerator.is_available()
    if missing := set(settings.report_to) - set(get_available_reporting_integrations()):
        raise ConfigError(f"report_to names {min(missing)!r}, which is not an installed tracker")
    fixed = {
        "output_dir": str(checkpoints),
        "seed": settings.seed,
        "per_device_train_batch_size": settings.micro_batch,
        "report_to": settings.report_to,
        "save_strategy": "steps",
        "disable_tqdm": True,
        **fixed,
    }
    defaults = {
        "use_cpu": on_cpu,
        "bf16": not on_cpu and torch.cuda.is_available() and torch.cuda.is_bf16_supported(),
        "dataloader_pin_memory": False,
        "save_total_limit": _KEPT_CHECKPOINTS,
        "run_name": checkpoints.parent.name,
        **({_checkpointing_key(kind): False} if on_cpu else {}),
        **defaults,
    }
    if "hub_token" in settings.trainer:
        raise ConfigError("trainer.hub_token would be saved with the run; set the variable HF_TOKEN instead")
    if taken := sorted(settings.trainer.keys() & {*fixed, *_REFUSED}):
        raise ConfigError(f"trainer.{taken[0]} cannot be set: it is fixed by the method or by another key")
    try:
        arguments = kind(**{**defaults, **settings.trainer, **fixed})
    except (TypeError, ValueError) as error:
        raise ConfigError(f"trainer: {one_line(error)}") from error
    arguments._n_gpu = min(arguments.n_gpu, 1)  # other visible GPUs are the reward model's, not DataParallel's
    return arguments


def grpo_arguments(settings: TrainSettings, task: Progrs, checkpoints: Path) -> Any:
    from trl import GRPOConfig

    accumulation, sampling = settings.rollouts_per_update // settings.micro_batch, settings.sampling
    fixed = {
        "learning_rate": settings.learning_rate or (1e-4 if settings.lora.rank else 1e-6),
        "max_steps": task.steps * task.updates,
        "logging_steps": task.updates,
        "save_steps": settings.save_every * task.updates,  # between two batches of rollouts, so resuming is exact
        "gradient_accumulation_steps": accumulation,
        "steps_per_generation": accumulation * task.updates,
        "num_iterations": 1,
        "num_generations": settings.k,
        "num_generations_eval": 1,
        "max_completion_length": sampling.max_tokens,
        "temperature": sampling.temperature,
        "top_p": sampling.top_p,
        "top_k": sampling.top_k,
        "loss_type": "dapo",
        "epsilon": task.epsilon_low,
        "epsilon_high": task.epsilon_high,
        "scale_rewards": "group",
        "mask_truncated_completions": False,  # masked after centering, they would leave the other wrong ones a bonus
        "use_vllm": isinstance(settings.generator, VLLM),
    }
    defaults = {
        "lr_scheduler_type": "constant_with_warmup",
        "per_device_eval_batch_size": max(32, settings.rollouts_per_update * task.updates),
        "disable_dropout": True,
        "trust_remote_code": settings.generator.trust_remote_code,
    }
    if isinstance(settings.generator, VLLM):
        defaults |= _vllm_arguments(settings.generator)
    return build_arguments(GRPOConfig, settings, checkpoints, fixed, defaults)


def lora_config(lora: Lora, **more: Any) -> Any:
    if not lora.rank:
        return None
    alpha = lora.alpha or 2 * lora.rank
    return LoraConfig(r=lora.rank, lora_alpha=alpha, target_modules=lora.modules or "all-linear", **more)


def training_dtype(settings: TrainSettings) -> str:
    """Small updates to half-precision weights are rounded away, so weights that train are kept in float32."""
    dtype: str = getattr(settings.generator, "dtype", "auto")
    return dtype if settings.lora.rank else "float32"


def _vllm_arguments(generator: VLLM) -> dict[str, Any]:
    """TRL starts the engine itself, beside the policy, and takes only some of its settings."""
    os.environ.setdefault("VLLM_NO_USAGE_STATS", "1")
    names = {"max_model_len": "vllm_max_model_length", "tensor_parallel_size": "vllm_tensor_parallel_size"}
    if generator.devices or generator.engine_args.keys() - names.keys():
        raise ConfigError(
            f"in training, generator=vllm takes no devices, and of engine_args only {' and '.join(names)}"
        )
    memory = {"vllm_gpu_memory_utilization": generator.memory} if generator.memory else {}
    # TRL's default weighs a rollout by a product over its tokens and drops it past a bound, so long ones suffer most.
    correction = {"vllm_importance_sampling_mode": "token_truncate"}
    return {names[name]: value for name, value in generator.engine_args.items()} | memory | correction


def _checkpointing_key(kind: Any) -> str:
    """transformers renamed it in 5.23."""
    return "activation_checkpointing" if hasattr(kind, "activation_checkpointing") else "gradient_checkpointing"
