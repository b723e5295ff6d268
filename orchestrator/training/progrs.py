"""`task=progrs`: load the policy, train it, and save a model that any backend can load."""

from dataclasses import replace
from typing import Any

from peft import PeftModel
from transformers import AutoModelForCausalLM, GenerationConfig
from transformers.integrations.deepspeed import unset_hf_deepspeed_config

from .. import runtime
from ..backends import HF, ConfigError, aclose, one_line
from ..backends.rewards import Judge, RewardModel
from ..backends.rewards.network import load_network
from .arguments import grpo_arguments, lora_config, training_dtype
from .data import Data
from .folder import TrainingFolder
from .prompts import Prompts
from .settings import Progrs, TrainSettings
from .trainer import ProgrsTrainer


def train_policy(settings: TrainSettings, data: Data, prompts: Prompts, prm: Any, folder: TrainingFolder) -> None:
    trainer = build_trainer(settings, data, prompts, prm, folder)
    try:
        with trainer.args.main_process_first(local=False):
            checkpoint = folder.begin(trainer.task.updates, trainer.args.max_steps)
        trainer.train(checkpoint)
        save_policy(trainer, folder)
    finally:
        runtime.run(aclose(trainer.prm.backend if isinstance(trainer.prm, Judge) else trainer.prm))


def build_trainer(
    settings: TrainSettings, data: Data, prompts: Prompts, prm: Any, folder: TrainingFolder
) -> ProgrsTrainer:
    assert isinstance(settings.task, Progrs)
    arguments = grpo_arguments(settings, settings.task, folder.checkpoints)
    policy = load_policy(settings, prompts, arguments.device, training_dtype(settings))
    # Sampling would inherit the model's own penalties and filters, which the loss knows nothing of.
    policy.generation_config = GenerationConfig(eos_token_id=sorted(prompts.chat.end_ids))
    lora, prm = lora_config(settings.lora, task_type="CAUSAL_LM"), _placed(prm, str(arguments.device))
    try:
        return ProgrsTrainer(settings, data, prompts, prm, folder.write, model=policy, args=arguments, peft_config=lora)
    except ValueError as error:
        raise ConfigError(f"cannot set up training: {one_line(error)}") from error


def load_policy(settings: TrainSettings, prompts: Prompts, device: Any, dtype: str) -> Any:
    origin = {"revision": settings.generator.revision, "trust_remote_code": settings.generator.trust_remote_code}
    return load_network(prompts.chat.model, AutoModelForCausalLM, device, dtype, **origin).requires_grad_(True)


def save_policy(trainer: ProgrsTrainer, folder: TrainingFolder) -> None:
    """An adapter is also merged, into float32 weights: half precision would round most of it away."""
    settings, chat = trainer.settings, trainer.prompts.chat
    trainer.model.config.use_cache = True  # the trainer turned it off
    trainer.save_model(folder.path / "adapter" if settings.lora.rank else folder.path)
    if trainer.is_world_process_zero():
        if settings.lora.rank:
            unset_hf_deepspeed_config()  # under ZeRO-3, loading would wait for the other processes to load too
            base = load_policy(settings, trainer.prompts, "cpu", "float32")
            merged = PeftModel.from_pretrained(base, folder.path / "adapter", torch_device="cpu").merge_and_unload()
            merged.save_pretrained(folder.path)
        chat.tokenizer.save_pretrained(folder.path)
        GenerationConfig(eos_token_id=sorted(chat.end_ids)).save_pretrained(folder.path)
        folder.finish()
    trainer.accelerator.wait_for_everyone()


def _placed(prm: Any, device: str) -> Any:
    """Left to itself, the reward model of every process would take the first GPU."""
    if isinstance(prm, Judge):
        return replace(prm, backend=_placed(prm.backend, device))
    is_local = isinstance(prm, HF) or (isinstance(prm, RewardModel) and prm.engine == "hf")
    return replace(prm, device=device) if is_local and prm.device == "auto" else prm
