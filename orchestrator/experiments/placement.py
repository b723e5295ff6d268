"""Which folder is a run's, where the user names none or only its parent."""

import re
from collections.abc import Callable
from contextlib import suppress
from glob import escape
from pathlib import Path

from ..backends import InputError
from .folder import MANIFEST, RunFolder


def place(first: Path, holds_this_run: Callable[[RunFolder], bool]) -> Path:
    """The latest of `first`, `first-2` and so on that holds this run, or else the next of them.

    One config has several where its server's model was changed. An earlier release may have given it another digest.
    """
    beside = sorted(first.parent.glob(f"{escape(first.name.rpartition('-')[0])}-*"))
    own = re.compile(rf"{re.escape(first.name)}(?:-(\d+))?")
    numbers = {path: int(found[1] or 1) for path in beside if (found := own.fullmatch(path.name))}
    for path in sorted(numbers, key=numbers.__getitem__, reverse=True):
        if not (path / MANIFEST).exists() or holds_this_run(RunFolder(path)):
            return path
    for path in beside:
        with suppress(InputError):
            if path not in numbers and holds_this_run(RunFolder(path)):
                return path
    return first.with_name(f"{first.name}-{max(numbers.values()) + 1}") if numbers else first


def is_finished(folder: RunFolder) -> bool:
    """Whether the same command would find nothing to do there."""
    summary = folder.summary
    if not summary or not summary["complete"]:
        return False
    return not summary["failed"] and summary["failed_chains"] == summary.get("filtered_chains", 0)
