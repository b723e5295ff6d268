"""Qwen2.5-Math-PRM: a chat whose reply has a tag after each step, and two classes at each tag."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from ..chat.format import ChatFormat
from ..errors import ConfigError
from ..options import Name, options
from ..types import Message, Request, Sampling, StepRequest
from .base import RewardModel
from .passage import Passage
from .served import Pooled

if TYPE_CHECKING:
    from .network import Reader

TAG = "<extra_0>"
SYSTEM = "Please reason step by step, and put your final answer within \\boxed{}."
_NO_THINKING = Sampling(thinking=False)


@options
class QwenPRM(RewardModel):
    model: Name = "Qwen/Qwen2.5-Math-PRM-7B"

    def load_chat(self) -> ChatFormat:
        return require_tag(super().load_chat())

    def lay_out(self, request: StepRequest) -> Passage:
        return tag_steps(self.chat, SYSTEM, request.question, request.steps)

    def load(self) -> "Reader":
        from .network import Reader, StepNetwork, load_network

        network = load_network(self.source, StepNetwork, self.device, self.dtype, self.revision)
        if hasattr(network.config, "reward_head"):
            raise ConfigError(f"{self.model} has a quantile head; use prm=quantile")
        return Reader(network.model, lambda hidden: network.score(hidden).float().diff()[:, 0])

    def serve(self) -> Pooled:
        from vllm.config import PoolerConfig

        pooler = PoolerConfig(step_tag_id=self.chat.tokenizer.convert_tokens_to_ids(TAG))
        return Pooled(self.on_vllm(runner="pooling", pooler_config=pooler), "token_classify", classes=2)


def require_tag(chat: ChatFormat) -> ChatFormat:
    if TAG not in chat.tokenizer.get_added_vocab():
        raise ConfigError(f"{chat.model} has no {TAG} token, so it is not a reward model of this format")
    return with_tag(chat)


def with_tag(chat: ChatFormat) -> ChatFormat:
    """The tag as a special token, so that a step which spells it stays text."""
    chat.tokenizer.add_tokens([TAG], special_tokens=True)
    return ChatFormat(chat.model, chat.tokenizer, chat.context)


def opening(chat: ChatFormat, system: str, question: str) -> list[int]:
    messages = (Message("system", system), Message("user", question))
    return chat.prompt(Request(messages if system else messages[1:], _NO_THINKING))[0]


def tag_steps(chat: ChatFormat, system: str, question: str, steps: Sequence[str]) -> Passage:
    encoded = (chat.encode(chat.literal(step)) for step in steps)
    return Passage.tagged(opening(chat, system, question), encoded, chat.tokenizer.convert_tokens_to_ids(TAG))
