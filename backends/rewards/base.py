"""What every reward-model format shares: its keys, its tokenizer, and the way to an engine."""

from abc import ABC, abstractmethod
from dataclasses import field
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Protocol, cast

from ..chat.format import ChatFormat
from ..checkpoint import Checkpoint, DType
from ..errors import BackendError, ConfigError, require_extra
from ..hf import HF
from ..once import Once
from ..options import Count, Name, options
from ..protocols import Capability
from ..types import Scores, Spend, StepRequest
from ..vllm import VLLM
from .batcher import Batcher
from .passage import Passage

if TYPE_CHECKING:
    from .network import Reader

_NO_TEMPLATE = "{% for message in messages %}{{ message.content }}{% endfor %}"


class Engine(Protocol):
    async def read(self, passage: Passage) -> list[float]: ...
    async def aclose(self) -> None: ...


@options
class RewardModel(Checkpoint, ABC):
    """A format says how a chain becomes a `Passage`, and how hidden states become scores.

    One that vLLM can run also has `serve() -> Engine`.
    """

    uses_chat_template: ClassVar[bool] = True

    model: Name  # a hub id or a folder
    revision: str | None = None
    device: Name = "auto"
    dtype: DType = "auto"
    batch_tokens: Count = 4096  # per forward pass, padding included
    engine: Literal["hf", "vllm"] = "hf"
    vllm: dict[str, Any] = field(default_factory=dict)  # that backend's devices, memory and engine_args

    def __post_init__(self) -> None:
        if self.engine == "hf" and self.vllm:
            raise ValueError("the keys under vllm need engine=vllm")
        if self.engine == "vllm":
            if not hasattr(self, "serve"):
                raise ValueError("vLLM has no head for this format; use engine=hf")
            if self.device != "auto":
                raise ValueError("on vLLM, choose GPUs with vllm.devices instead of device")
            self.on_vllm()

    @abstractmethod
    def lay_out(self, request: StepRequest) -> Passage: ...

    @abstractmethod
    def load(self) -> "Reader": ...

    @property
    def capabilities(self) -> set[Capability]:
        return {Capability.STEPS}

    @property
    def precision(self) -> str | None:
        """What `dtype` stands for on this machine."""
        engine = self.on_vllm() if self.engine == "vllm" else HF(self.model, self.revision, self.device, self.dtype)
        return engine.precision

    def require_installed(self) -> None:
        require_extra(self.engine, *(["vllm"] if self.engine == "vllm" else ["torch", "transformers", "psutil"]))

    @cached_property
    def chat(self) -> ChatFormat:
        return self.load_chat()

    @cached_property
    def reader(self) -> Engine:
        if self.engine == "vllm" and hasattr(self, "serve"):
            return cast(Engine, self.serve())
        return Batcher(self.model, self.load, self.batch_tokens)

    def on_vllm(self, **engine_args: Any) -> VLLM:
        keys = {**self.vllm, "engine_args": {**self.vllm.get("engine_args", {}), **engine_args}}
        return VLLM(self.model, self.revision, self.dtype, chat_template=_NO_TEMPLATE, **keys)

    def load_chat(self) -> ChatFormat:
        self.require_installed()
        chat = ChatFormat.load(self.source, self.revision, False, None if self.uses_chat_template else _NO_TEMPLATE)
        if chat.template.is_plain_text:
            raise ConfigError(f"{self.model} has no chat template, which its kind of reward model needs")
        return chat

    def encode(self, text: str) -> list[int]:
        return self.chat.encode(self.chat.literal(text))

    async def score_steps(self, request: StepRequest) -> Scores:
        await self._tokenizer.get(lambda: self.chat)  # all callers wake together, so batches never depend on timing
        passage = self.lay_out(request)
        self.chat.check_length(passage.length, "the chain to score with its prompt")
        values = await self.reader.read(passage)
        if len(values) != len(passage.reads):
            raise BackendError(f"{self.model} gave {len(values)} scores for {len(passage.reads)} steps")
        if not all(0 <= value <= 1 for value in values):
            raise BackendError(f"{self.model} gave scores that are not between 0 and 1; try prm.dtype=float32")
        return Scores(values, Spend(len(passage.ids)))

    async def aclose(self) -> None:
        if reader := vars(self).pop("reader", None):
            await reader.aclose()

    @cached_property
    def _tokenizer(self) -> Once[ChatFormat]:
        return Once()
