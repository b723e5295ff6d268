"""Math-Shepherd: numbered lines that each end in a tag, at which a language model predicts + or -."""

import re
from typing import TYPE_CHECKING, ClassVar

from ..chat.format import ChatFormat
from ..errors import ConfigError
from ..options import Name, options
from ..types import StepRequest
from .base import RewardModel
from .passage import Passage
from .served import Predicted

if TYPE_CHECKING:
    from .network import Reader

_TAG, _VERDICTS = " ки", "+ -"
_NUMBERING = re.compile(r"^Step \d+:\s*")


@options
class ShepherdPRM(RewardModel):
    uses_chat_template: ClassVar[bool] = False

    model: Name = "peiyi9979/math-shepherd-mistral-7b-prm"

    def load_chat(self) -> ChatFormat:
        chat = super().load_chat()
        if len(chat.encode(_VERDICTS + _TAG)) != 3:
            raise ConfigError(f"{self.model} does not write each of +, - and{_TAG} as one token")
        return chat

    def lay_out(self, request: StepRequest) -> Passage:
        """Tags are found by where they were put, since a step may spell one."""
        text, ends = request.question, list[int]()
        for number, step in enumerate(request.steps, 1):
            text += ("\n" if ends else " ") + f"Step {number}: {_NUMBERING.sub('', step)}{_TAG}"
            ends.append(len(text) - 1)
        encoded = self.chat.tokenizer(text, split_special_tokens=True, verbose=False)
        return Passage(tuple(encoded["input_ids"]), tuple(map(encoded.char_to_token, ends)))

    def load(self) -> "Reader":
        from transformers import AutoModelForCausalLM

        from .network import Reader, load_network

        network = load_network(self.source, AutoModelForCausalLM, self.device, self.dtype, self.revision)
        good, bad = network.get_output_embeddings().weight[self.chat.encode(_VERDICTS)].float()
        return Reader(network.base_model, lambda hidden: hidden.float() @ (good - bad))

    def serve(self) -> Predicted:
        return Predicted(self.on_vllm(), self.chat.encode(_VERDICTS))
