"""Sends a run's config and figures to the trackers that `report_to` names. No problem's or chain's text is sent."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from ..backends import ConfigError, one_line
from ..config import flatten

Log = Callable[[Mapping[str, float], int], object]
"""Takes figures, and the number of problems that they are of."""

_PROJECT = "orchestrator"


@contextmanager
def _tensorboard(folder: Path, config: Mapping[str, Any]) -> Iterator[Log]:
    from tensorboard.summary import Writer

    writer = Writer(str(folder / "tensorboard"))
    try:
        yield lambda figures, step: [writer.add_scalar(name, value, step) for name, value in figures.items()]
    finally:
        writer.close()


@contextmanager
def _wandb(folder: Path, config: Mapping[str, Any]) -> Iterator[Log]:
    import wandb

    # It would record the command line and the terminal, where a secret may be.
    private = wandb.Settings(x_disable_meta=True, console="off")
    project = os.environ.get("WANDB_PROJECT", _PROJECT)
    with wandb.init(project=project, name=folder.name, dir=folder, config=dict(config), settings=private) as run:
        yield lambda figures, step: run.log(dict(figures), step=step)


@contextmanager
def _mlflow(folder: Path, config: Mapping[str, Any]) -> Iterator[Log]:
    os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
    import mlflow

    with mlflow.start_run(run_name=folder.name, nested=True):
        mlflow.log_params(config)
        yield lambda figures, step: mlflow.log_metrics(dict(figures), step)


_TRACKERS = {"tensorboard": _tensorboard, "wandb": _wandb, "mlflow": _mlflow}


def check_trackers(names: Sequence[str]) -> None:
    for name in names:
        if name not in _TRACKERS:
            raise ConfigError(f"report_to names {name!r}; the trackers are {', '.join(_TRACKERS)}")


def require_trackers(names: Sequence[str]) -> None:
    for name in names:
        if not find_spec(name):
            raise ConfigError(f"report_to names {name!r}, which is not an installed tracker; run: pip install {name}")


@contextmanager
def tracking(names: Sequence[str], folder: Path, config: Mapping[str, Any]) -> Iterator[Log]:
    """One run in each tracker. Of the figures, which may be nested, it logs the numbers."""
    with ExitStack() as stack:
        logs: dict[str, Log] = {}
        for name in names:
            with _reported(name):
                logs[name] = stack.enter_context(_TRACKERS[name](folder, flatten(config)))

        def log(figures: Mapping[str, Any], step: int) -> None:
            numbers = {name: value for name, value in flatten(figures).items() if type(value) in (int, float)}
            for name, send in logs.items():
                with _reported(name):
                    send(numbers, step)

        yield log


@contextmanager
def _reported(name: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise ConfigError(f"the tracker {name} failed: {one_line(error)}") from error
