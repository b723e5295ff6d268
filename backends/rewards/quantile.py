"""Quantiles of the chance of success: a model from `orchestrator train task=prm`, or an adapter of Park et al."""

from functools import cached_property
from itertools import accumulate
from typing import TYPE_CHECKING, Any, Literal

from ..chat.format import ChatFormat
from ..errors import ConfigError, one_line, require_extra
from ..options import Name, options
from ..types import StepRequest
from .base import RewardModel
from .passage import Passage
from .qwen import TAG, opening, require_tag, tag_steps

if TYPE_CHECKING:
    from .network import Reader

QUANTILES = (0.1, 0.5, 0.9)
HEAD_FORMAT = 1
_ADAPTER_SYSTEM = "Please reason step by step, and put your final answer in \\boxed{}."  # not quite Qwen's


@options
class QuantilePRM(RewardModel):
    quantile: Literal[0.1, 0.5, 0.9] = 0.5  # type: ignore[valid-type]
    base: Name | None = None  # for an adapter; by default the model that it names

    @cached_property
    def adapter(self) -> Any:
        """The adapter's config; None for a whole model."""
        from transformers.utils import find_adapter_config_file

        try:
            if not find_adapter_config_file(self.source, revision=self.revision):
                return None
            require_extra("train", "peft")
            from peft import PeftConfig

            return PeftConfig.from_pretrained(self.source, revision=self.revision)
        except (OSError, ValueError) as error:
            raise ConfigError(f"cannot load the model {self.model!r}: {one_line(error)}") from error

    @cached_property
    def system(self) -> str:
        from transformers import AutoConfig

        head = getattr(AutoConfig.from_pretrained(self.source, revision=self.revision), "reward_head", None)
        if head is None:
            raise ConfigError(f"{self.model} has no quantile head; fit one with `orchestrator train task=prm`")
        if head["format"] != HEAD_FORMAT:
            raise ConfigError(f"{self.model} is in format {head['format']}, but this version reads {HEAD_FORMAT}")
        return str(head["system"])

    def load_chat(self) -> ChatFormat:
        if self.adapter:
            return require_tag(ChatFormat.load(self.base or self.adapter.base_model_name_or_path))
        chat = super().load_chat()
        _ = self.system  # its message says more than that of a missing tag
        return require_tag(chat)

    def lay_out(self, request: StepRequest) -> Passage:
        if not self.adapter:
            return tag_steps(self.chat, self.system, request.question, request.steps)
        # The adapters saw one tag, at the end of a prefix, so no prefix here sees the tags of the others.
        start = opening(self.chat, _ADAPTER_SYSTEM, request.question)
        prefixes = accumulate(request.steps, lambda prefix, step: f"{prefix}\n\n{step}")
        return Passage.merged([[*start, *self.encode(prefix), *self.chat.encode(TAG)] for prefix in prefixes])

    def load(self) -> "Reader":
        from .network import Reader, StepNetwork, load_network

        if self.adapter:
            network = self._attach(load_network(self.chat.model, StepNetwork, self.device, self.dtype))
        else:
            network = load_network(self.source, StepNetwork, self.device, self.dtype, self.revision)
        column = QUANTILES.index(self.quantile)
        return Reader(network.model, lambda hidden: network.score(hidden)[:, column])

    def _attach(self, network: Any) -> Any:
        from peft import PeftModel, load_peft_weights, set_peft_model_state_dict

        weights = load_peft_weights(self.source, device="cpu", revision=self.revision)
        network.to_quantiles(len(QUANTILES))
        for name, weight in weights.items():
            if name.endswith("lora_embedding_A"):  # they were trained with a vocabulary of another size
                network.model.resize_token_embeddings(weight.shape[1], mean_resizing=False)
        adapted = PeftModel(network, self.adapter)
        try:
            report = set_peft_model_state_dict(adapted, weights)
        except RuntimeError as error:
            raise ConfigError(f"{self.model} does not fit {self.chat.model}: {one_line(error)[:300]}") from error
        if misfits := [*report.unexpected_keys, *(name for name in report.missing_keys if "lora_" in name)]:
            raise ConfigError(f"{self.model} does not fit {self.chat.model}: only one of them has {misfits[0]}")
        # Merged into half-precision weights, a small adapter would be rounded away.
        return (adapted.merge_and_unload() if network.dtype.itemsize > 2 else network).eval().requires_grad_(False)
