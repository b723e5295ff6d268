"""The config keys of the `hf` backend."""

from ..checkpoint import ChatCheckpoint, Date, DType, has_accelerator, stored_precision
from ..options import Count, Name, Positive, options


@options
class HFOptions(ChatCheckpoint):
    model: Name = "HuggingFaceTB/SmolLM2-1.7B-Instruct"  # a hub id or a folder
    revision: str | None = None  # a branch, tag or commit
    device: Name = "auto"  # a torch device, such as cpu or cuda:1
    dtype: DType = "auto"  # float32 on a CPU, the checkpoint's own elsewhere
    trust_remote_code: bool = False  # run the model repository's own code
    chat_template: str | None = None  # a Jinja template to use instead of the model's
    batch_size: Count | None = None  # chains advanced per step
    cache_gb: Positive | None = None  # memory for keys and values
    date: Date | None = None  # what the chat template takes for today: YYYY-MM-DD, or today

    @property
    def precision(self) -> str:
        """The dtype in which the model runs on this machine. No weights are loaded to find it."""
        if self.dtype != "auto":
            return self.dtype
        if self.device.partition(":")[0] == "cpu" or (self.device == "auto" and not has_accelerator()):
            return "float32"
        return stored_precision(self.source, self.revision)
