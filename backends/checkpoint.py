"""What the backends that load weights have in common. Nothing here loads any."""

import datetime
import json
import sys
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator

from .errors import ConfigError, one_line

DType = Literal["auto", "float32", "bfloat16", "float16"]

PINNED_DATE = "2026-01-01"
"""What a chat template takes for today, so that a prompt is the same on every day."""


def _iso_date(value: Any) -> str:
    return str(datetime.date.today() if value == "today" else datetime.date.fromisoformat(str(value)))


Date = Annotated[str, BeforeValidator(_iso_date)]

_ACCELERATOR_FILES = ("nvidia*", "nvhost*", "kfd", "dxg", "dri", "accel*", "davinci*")  # in Linux's /dev
_TEMPLATE_FILES = ("chat_template.jinja", "chat_template.json", "tokenizer_config.json")


class Checkpoint:
    model: str  # a hub id or a folder
    revision: str | None
    dtype: DType

    @property
    def source(self) -> str:
        return str(Path(self.model).expanduser()) if self.model.startswith("~") else self.model


class ChatCheckpoint(Checkpoint):
    chat_template: str | None
    date: str | None

    @property
    def prompt_date(self) -> str | None:
        """The date that the chat template prints, if it prints one."""
        templates = [self.chat_template or ""]
        for origin in () if self.chat_template else {(self.source, self.revision), base_of(self.source, self.revision)}:
            templates += [_read(*origin, name).decode(errors="replace") for name in _TEMPLATE_FILES]
        return (self.date or PINNED_DATE) if any("strftime_now" in template for template in templates) else None


def read_settings(source: str, revision: str | None, name: str) -> dict[str, Any]:
    """One JSON file of a model. Empty if it cannot be had."""
    try:
        return dict(json.loads(_read(source, revision, name) or "{}"))
    except (ValueError, TypeError) as error:
        raise ConfigError(f"{source}/{name} is not a JSON object: {one_line(error)}") from error


def _read(source: str, revision: str | None, name: str) -> bytes:
    """A file of a model's folder or hub repository. Empty if it cannot be had; loading the model says why."""
    try:
        return (Path(source, name) if Path(source).is_dir() else _download(source, revision, name)).read_bytes()
    except (OSError, ValueError, ImportError):
        return b""


@cache
def _download(source: str, revision: str | None, name: str) -> Path:
    from huggingface_hub import hf_hub_download

    return Path(hf_hub_download(source, name, revision=revision))


def base_of(source: str, revision: str | None) -> tuple[str, str | None]:
    """The model, and its revision, that holds the config and weights: for a PEFT adapter its base, else itself."""
    if read_settings(source, revision, "config.json"):
        return source, revision
    adapter = read_settings(source, revision, "adapter_config.json")
    base = adapter.get("base_model_name_or_path")
    return (base, adapter.get("revision")) if base else (source, revision)


def stored_precision(source: str, revision: str | None) -> str:
    """The dtype that a checkpoint's config names, which a multimodal one may do only for its language model."""
    config = read_settings(*base_of(source, revision), "config.json")
    named = (part.get(key) for part in (config, config.get("text_config") or {}) for key in ("dtype", "torch_dtype"))
    return str(next(filter(None, named), "float32"))


@cache
def has_accelerator() -> bool:
    """Whether torch can use a GPU or the like. It takes seconds to import, so it is asked only where one may be."""
    is_ruled_out = sys.platform == "linux" and not any(any(Path("/dev").glob(name)) for name in _ACCELERATOR_FILES)
    if is_ruled_out or not find_spec("torch"):
        return False
    import torch

    return torch.accelerator.current_accelerator(check_available=True) is not None
