"""The config keys of the `hf` backend."""

from ..checkpoint import Checkpoint, DType, has_accelerator, stored_precision
from ..options import Count, Name, Positive, options


@options
class HFOptions(Checkpoint):
    model: Name = "HuggingFaceTB/SmolLM2-1.7B-Instruct"  # a hub id or a folder
    revision: str | None = None
    device: Name = "auto"
    dtype: DType = "auto"  # float32 on a CPU, the checkpoint's own elsewhere
    trust_remote_code: bool = False
    chat_template: str | None = None
    batch_size: Count | None = None  # chains advanced per step
    cache_gb: Positive | None = None  # memory for keys and values

    @property
    def precision(self) -> str:
        """The dtype in which the model runs on this machine. No weights are loaded to find it."""
        if self.dtype != "auto":
            return self.dtype
        if self.device.partition(":")[0] == "cpu" or (self.device == "auto" and not has_accelerator()):
            return "float32"
        return stored_precision(self.source, self.revision)
