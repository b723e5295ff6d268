"""Tells the formats apart, for their chains and for their use as a dataset."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..errors import ConfigError
from . import batch, harness, pools, runs
from .folder import MANIFEST, RESULTS, RunFolder
from .lines import Row, first_row
from .recorded import RecordedProblem


@dataclass(frozen=True)
class RecordedDataset:
    rows: Iterable[tuple[str, Row]]  # each problem's place and cells, without its chains
    is_final: bool = False  # the question and the gold are what a model was asked and graded by
    answer: Mapping[str, Any] | None = None  # a run's config of the kind of answer


def recorded_dataset(path: Path) -> RecordedDataset | None:
    """The problems of a run's folder, a batch or the harness's samples. None for a file of ordinary rows."""
    if folder := run_at(path):
        return RecordedDataset(runs.dataset_rows(folder), True, folder.manifest["config"].get("answer"))
    row = first_row(path)
    if batch.is_request(row) or batch.is_output(row):
        return RecordedDataset(batch.dataset_rows(path), True)
    return RecordedDataset(harness.dataset_rows(path)) if harness.is_sample(row) else None


def recorded_problems(path: Path, requests: Path | None) -> Iterator[RecordedProblem]:
    if folder := run_at(path):
        return runs.read_run(folder)
    if path.is_dir():
        inside = next((found.parent for found in sorted(path.glob(f"*/{MANIFEST}"))), None)
        raise ConfigError(f"{path} is not a run's folder" + (f"; name one inside it, such as {inside}" * bool(inside)))
    row = first_row(path)
    if requests or batch.is_request(row) or batch.is_output(row):
        return batch.read_batch(path, requests)
    return harness.read_samples(path) if harness.is_sample(row) else pools.read_pool(path)


def run_at(path: Path) -> RunFolder | None:
    """The run whose folder, or whose file of results, this is."""
    folder = path.parent if path.name == RESULTS else path
    return RunFolder(folder) if (folder / MANIFEST).is_file() else None
