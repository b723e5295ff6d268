"""`task=prm`: fit a quantile head, and the backbone under it, to the success rates of prefixes."""

import warnings
from collections.abc import Callable, Sequence
from typing import Any

import torch
from peft import get_peft_model
from torch import Tensor
from transformers import AutoConfig, AutoModel, PrinterCallback, Trainer, TrainingArguments, set_seed

from ..backends import ChatFormat, InputError
from ..backends.rewards.network import StepNetwork, collate, load_network
from ..backends.rewards.passage import Passage
from ..backends.rewards.quantile import HEAD_FORMAT, QUANTILES
from ..backends.rewards.qwen import SYSTEM, tag_steps
from .arguments import build_arguments, lora_config, training_dtype
from .folder import Row, TrainingFolder
from .labels import LabelledChain
from .settings import FitPRM, TrainSettings

_MARGIN = 0.01  # rates of 0 and 1 count as this far inside
Example = tuple[Passage, Sequence[float]]


def pinball_loss(predicted: Tensor, success: Tensor) -> Tensor:
    """`predicted` has a column for each quantile. The loss is least where each column is that quantile."""
    levels, errors = predicted.new_tensor(QUANTILES), success[:, None] - predicted
    return torch.maximum(levels * errors, (levels - 1) * errors).mean()


class QuantileTrainer(Trainer):
    on_row: Callable[[Row], None]

    def compute_loss(self, model: Any, inputs: dict[str, Tensor], *_: Any, **__: Any) -> Tensor:
        """On log-odds, which have the same quantiles. Behind a saturated sigmoid a wrong guess has no gradient."""
        success = inputs.pop("success")
        return pinball_loss(model(**inputs).float(), success.logit(_MARGIN))

    def log(self, logs: dict[str, float], start_time: float | None = None) -> None:
        super().log(logs, start_time)
        if "loss" in logs:
            self.on_row({"step": self.state.global_step, "loss": logs["loss"]})

    @torch.no_grad()
    def calibration(self, heldout: Sequence[Example], train: Sequence[Example]) -> Row:
        """The loss beside that of the best constant guess, the median's error, and the outer quantiles' coverage."""
        size, network = self.args.per_device_train_batch_size, self.model.eval()
        batches = [self._prepare_inputs(_batch(heldout[at : at + size])) for at in range(0, len(heldout), size)]
        success = torch.cat([batch.pop("success") for batch in batches]).cpu()
        predicted = torch.cat([network(**batch).float().sigmoid() for batch in batches]).cpu()
        constant = torch.tensor([rate for _, rates in train for rate in rates]).quantile(torch.tensor(QUANTILES))
        low, median, high = predicted.unbind(1)
        inside = (low - 2 * _MARGIN <= success) & (success <= high + 2 * _MARGIN)
        return {
            "heldout_pinball": pinball_loss(predicted, success).item(),
            "heldout_pinball_constant": pinball_loss(constant.expand_as(predicted), success).item(),
            "heldout_median_error": (median - success).abs().mean().item(),
            "heldout_coverage": inside.float().mean().item(),
        }


def fit_arguments(settings: TrainSettings, task: FitPRM, folder: TrainingFolder) -> Any:
    fixed = {
        "learning_rate": settings.learning_rate or (2e-4 if settings.lora.rank else 1e-5),
        "num_train_epochs": task.epochs,
        "save_steps": settings.save_every,
        "remove_unused_columns": False,
    }
    return build_arguments(TrainingArguments, settings, folder.checkpoints, fixed, {"logging_steps": 25})


def fit_prm(
    settings: TrainSettings,
    arguments: Any,
    chat: ChatFormat,
    labelled: tuple[Sequence[LabelledChain], Sequence[LabelledChain]],
    folder: TrainingFolder,
) -> None:
    """`labelled` holds the training chains and the held-out ones."""
    set_seed(settings.seed)
    network = _start(chat, arguments.device, training_dtype(settings))
    train, heldout = (_examples(chat, network.config.reward_head["system"], chains) for chains in labelled)
    if len({rate for _, rates in train for rate in rates}) < 2:
        raise InputError(
            "every prefix has the same success rate, so there is nothing to fit; "
            "check sampling.max_tokens, and that the policy solves some of the problems and fails others"
        )
    lora = lora_config(settings.lora, modules_to_save=["score"], exclude_modules=r"score\..*")
    model = get_peft_model(network, lora) if lora else network.requires_grad_(True)
    trainer = QuantileTrainer(model, arguments, data_collator=_batch, train_dataset=train)
    trainer.on_row, trainer.model_accepts_loss_kwargs = folder.write, False
    trainer.remove_callback(PrinterCallback)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Setting `save_embedding_layers`")  # PEFT notices the tag's new row
        trainer.train(folder.begin())
    if heldout:
        folder.write({"step": trainer.state.global_step, **trainer.calibration(heldout, train)})
    (model.cpu().float().merge_and_unload() if lora else model).save_pretrained(folder.path)
    chat.tokenizer.save_pretrained(folder.path)
    folder.finish()


def _start(chat: ChatFormat, device: Any, dtype: str) -> Any:
    """A reward model keeps its head, and Qwen's its system prompt. Any other model gets a new head."""
    config = AutoConfig.from_pretrained(chat.model)
    if hasattr(config, "reward_head"):
        return load_network(chat.model, StepNetwork, device, dtype)
    head = {"format": HEAD_FORMAT, "quantiles": list(QUANTILES), "system": ""}
    if config.architectures == ["Qwen2ForProcessRewardModel"]:
        network = load_network(chat.model, StepNetwork, device, dtype)
        network.to_quantiles(len(QUANTILES))
        network.config.reward_head = head | {"system": SYSTEM}
        vars(network.config).pop("auto_map", None)
        return network
    backbone = load_network(chat.model, AutoModel, device, dtype)
    if backbone.get_input_embeddings().num_embeddings < len(chat.tokenizer):
        backbone.resize_token_embeddings(len(chat.tokenizer), mean_resizing=False)
    backbone.config.reward_head = head
    network = StepNetwork(backbone.config, backbone)
    network.score.to(backbone.device, backbone.dtype)
    return network


def _examples(chat: ChatFormat, system: str, chains: Sequence[LabelledChain]) -> list[Example]:
    examples = [(tag_steps(chat, system, chain["question"], chain["steps"]), chain["success"]) for chain in chains]
    for passage, _ in examples:
        chat.check_length(passage.length, "a labelled chain with its prompt")
    return examples


def _batch(examples: Sequence[Example]) -> dict[str, Tensor]:
    success = torch.tensor([rate for _, rates in examples for rate in rates])
    return {**collate([passage for passage, _ in examples]), "success": success}
