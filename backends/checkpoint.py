"""What the backends that load weights have in common."""

from pathlib import Path
from typing import Literal

DType = Literal["auto", "float32", "bfloat16", "float16"]


class Checkpoint:
    model: str  # a hub id or a folder
    revision: str | None
    dtype: DType

    @property
    def source(self) -> str:
        return str(Path(self.model).expanduser()) if self.model.startswith("~") else self.model
