"""What a backend's names stand for today: a hub model's commit, or a mark of local files."""

from contextlib import suppress
from functools import cache, lru_cache
from hashlib import file_digest
from pathlib import Path
from typing import Any

from ..backends import Check, name_of, parts_of
from ..backends.replay.folder import RESULTS
from .identity import digest
from .objects import describe

_MODEL_FILES = {".safetensors", ".bin", ".pt", ".gguf", ".json", ".jinja", ".model", ".txt", ".py"}


def revisions(backend: Any) -> dict[str, Any]:
    """By the name of each model or file that `backend` uses."""
    found: dict[str, Any] = {}
    for part in parts_of(backend):
        model, path = getattr(part, "model", None), getattr(part, "path", None)
        if (declared := getattr(part, "identity", None)) is not None:
            found[name_of(part)] = (
                digest(declared) if isinstance(part, Check) else describe(declared)
            )  # no source is saved
        elif isinstance(model, str) and hasattr(part, "revision"):
            found[model] = model_revision(model, part.revision)
        elif isinstance(path, str):
            found[path] = _files_revision(f"{path}/{RESULTS}") or _files_revision(path)  # of a run, only its rows
        if isinstance(requests := getattr(part, "requests", None), str):  # of a replayed batch
            found[requests] = _files_revision(requests)
    return found


def model_revision(model: str, revision: str | None) -> str | None:
    return _files_revision(model) or _hub_revision(model, revision)


def _files_revision(name: str) -> str | None:
    """Weights are too large to read for every run, so in a folder each file's size and time of change stand in."""
    path = Path(name).expanduser()
    if path.is_dir():
        files = [file for file in sorted(path.iterdir()) if file.suffix in _MODEL_FILES and file.is_file()]
        return digest([(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files])
    return _contents(path.resolve(), path.stat().st_size, path.stat().st_mtime_ns) if path.is_file() else None


@lru_cache(maxsize=16)
def _contents(path: Path, size: int, changed: int) -> str:
    with path.open("rb") as file:
        return file_digest(file, "sha256").hexdigest()[:32]


@cache
def _hub_revision(model: str, revision: str | None) -> str | None:
    """None if the model cannot be found; loading it will say why."""
    for name in ("config.json", "adapter_config.json"):
        with suppress(Exception):
            from huggingface_hub import hf_hub_download

            return Path(hf_hub_download(model, name, revision=revision)).parent.name
    return None
