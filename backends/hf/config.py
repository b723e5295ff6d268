"""The config keys of the `hf` backend."""

from ..checkpoint import Checkpoint, DType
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
