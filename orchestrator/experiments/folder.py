"""Finds runs' folders. Their reader lies beside the replay backend, which uses it too."""

from os import PathLike
from pathlib import Path

from ..backends.replay.folder import FORMAT, MANIFEST, RESULTS, SUMMARY, TOKENS, Row, RunFolder, Tokens

__all__ = ["FORMAT", "MANIFEST", "RESULTS", "SUMMARY", "TOKENS", "Row", "RunFolder", "Tokens", "find_runs"]


def find_runs(root: str | PathLike[str]) -> list[RunFolder]:
    """Every run in or under `root`, by path."""
    manifests = sorted(Path(root).expanduser().rglob(MANIFEST))
    return [RunFolder(path.parent) for path in manifests if path.with_name(RESULTS).exists()]
