"""A training run's folder: its record, its log and its checkpoints. The trained model lies beside them."""

import json
import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any

from .. import config
from ..backends import ConfigError, one_line
from ..config.identity import difference, digest, find_folder, run_identity
from ..config.secrets import without_secrets
from ..files import DRAFT, replace_file
from .data import Data
from .settings import Progrs, TrainSettings, count_processes, is_main_process

FORMAT = 1
Row = dict[str, float]

_FREE_IN_TASK = ("steps", "eval_every", "concurrency", "labels")  # these may change between one start and the next
_LABELS_DEPEND_ON = ("generator", "sampling", "answer", "k")
_PACKAGES = ("reasoning-orchestrator", "torch", "transformers", "trl", "peft")


class TrainingFolder:
    def __init__(self, settings: TrainSettings, data: Data, on_row: Callable[[Row], None] | None = None) -> None:
        """Refuses a folder that holds anything but an earlier start of this same run. Writes nothing."""
        described = without_secrets(config.describe(settings))
        described.pop("_target_")
        self.record: dict[str, Any] = {
            "format": FORMAT,
            "task": "progrs" if isinstance(settings.task, Progrs) else "prm",
            "config": described,
            "problems": data.digest,
            "processes": count_processes(),
            "versions": {name: version(name) for name in _PACKAGES},
            "finished": False,
        }
        if settings.output:
            self.path = Path(settings.output).expanduser()
        else:
            self.path = find_folder(
                Path(f"runs/{self.record['task']}-{digest(_identity(self.record))[:8]}"), self._is_in
            )
        self.checkpoints, self._on_row = self.path / "checkpoints", on_row
        self._record, self._log = self.path / "training.json", self.path / "training.jsonl"
        self.labels = self.path / "labels.jsonl"
        self.is_finished = self._check_earlier()

    def begin(self, updates_per_step: int = 1, last: int | None = None) -> str | None:
        """The checkpoint to resume from. Log rows that came after it are dropped, as those steps will run again."""
        update, checkpoint = max(self._resumable(last), default=(-1, None))
        if is_main_process():
            self.open()
            kept = [row for row in self.rows() if row["step"] * updates_per_step <= update]
            write_lines(self._log, kept)
        return checkpoint

    def open(self) -> None:
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            replace_file(self._record, [json.dumps(self.record, indent=2).encode()])
        except OSError as error:
            raise ConfigError(f"cannot write to {self.path}: {error.strerror}") from error

    def write(self, row: Mapping[str, float | None]) -> None:
        if is_main_process():
            numbers = {name: value for name, value in row.items() if value is not None and math.isfinite(value)}
            with self._log.open("a", encoding="utf-8") as file:
                file.write(json.dumps(numbers) + "\n")
            if self._on_row:
                self._on_row(numbers)

    def rows(self) -> list[Row]:
        return read_lines(self._log)

    def finish(self) -> None:
        self.record["finished"] = True
        self.open()

    def adopt_labels(self, other: Path) -> None:
        """Start from another fit's labels, if the same policy was sampled and graded in the same way."""
        then, now = _labelling(_read_record(other)), _labelling(self.record)
        if changed := difference(then, now):
            raise ConfigError(f"{other} holds a run with {changed}; label afresh")
        if not self.labels.exists():
            write_lines(self.labels, read_lines(other / self.labels.name))

    def _resumable(self, last: int | None) -> Iterator[tuple[int, str]]:
        """The trainer's state is written last, so a checkpoint that was interrupted has none."""
        for file in self.checkpoints.glob("checkpoint-*/trainer_state.json"):
            try:
                state = json.loads(file.read_bytes())
            except ValueError:
                continue
            if state["global_step"] < (last or state["max_steps"]):  # resumed at the end, it would take one step more
                yield state["global_step"], str(file.parent)

    def _is_in(self, path: Path) -> bool:
        with suppress(ConfigError):
            return not difference(_identity(_read_record(path)), _identity(self.record))
        return False

    def _check_earlier(self) -> bool:
        if not self._record.is_file():
            if self.path.is_file() or any(not entry.name.endswith(DRAFT) for entry in self.path.glob("*")):
                raise ConfigError(f"{self.path} is in use and is not a training run; choose another output")
            return False
        earlier = _read_record(self.path)
        made = (entry for entry in self.path.rglob("*") if entry.is_file() and entry not in (self._record, self._log))
        if not any(entry.stat().st_size for entry in made):
            return False  # the earlier start ended before there was anything to lose
        if changed := difference(_identity(earlier), _identity(self.record)):
            raise ConfigError(f"{self.path} holds a run with {changed}; choose another output")
        steps, wanted = (record["config"]["task"].get("steps", 0) for record in (earlier, self.record))
        if wanted and wanted < (taken := max((row["step"] for row in self.rows()), default=0)):
            raise ConfigError(f"{self.path} holds a run that has taken {taken} steps, and cannot be shortened")
        return bool(earlier["finished"]) and wanted == steps


def _read_record(folder: Path) -> dict[str, Any]:
    try:
        record: dict[str, Any] = json.loads((folder / "training.json").read_bytes())
        found = record["format"]
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise ConfigError(f"{folder} has no readable training.json: {one_line(error)}") from error
    if found != FORMAT:
        raise ConfigError(f"{folder} is in format {found}, but this version reads {FORMAT}")
    return record


def read_lines(path: Path) -> list[Any]:
    """A last line without its newline was being written when the run stopped."""
    try:
        return [json.loads(line) for line in path.read_bytes().split(b"\n")[:-1] if line.strip()]
    except FileNotFoundError:
        return []
    except ValueError as error:
        raise ConfigError(f"{path} is damaged: {error}") from error


def write_lines(path: Path, lines: Iterable[Any]) -> None:
    replace_file(path, (json.dumps(line).encode() + b"\n" for line in lines))


def _identity(record: Mapping[str, Any]) -> dict[str, Any]:
    """What must be equal for a start to continue a run. The problems stand in for the paths they were read from."""
    bound = _without_paths(run_identity(record["config"]))
    bound["task"] = {key: value for key, value in bound["task"].items() if key not in _FREE_IN_TASK}
    return {**bound, "problems": record["problems"], "processes": record["processes"]}


def _labelling(record: Mapping[str, Any]) -> dict[str, Any]:
    """The part of a fit's identity that its labels depend on."""
    bound = _identity(record)
    return {key: bound[key] for key in _LABELS_DEPEND_ON} | {"task.continuations": bound["task"].get("continuations")}


def _without_paths(node: Any) -> Any:
    if not isinstance(node, dict):
        return node
    return {key: _without_paths(value) for key, value in node.items() if key != "path"}
