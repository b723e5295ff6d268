"""Checks a run's settings, data and folder, and only then loads any weights."""

import logging
from collections.abc import Callable, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

from .. import config, runtime
from ..backends import HF, VLLM, Capability, ChatFormat, ConfigError, aclose, capabilities, require_extra
from ..backends.rewards import Judge
from ..backends.rewards.qwen import SYSTEM, opening, with_tag
from .data import Data, load_data
from .folder import Row, TrainingFolder
from .labels import Labeller, read_labels
from .prompts import Prompts, check_room
from .settings import FitPRM, Progrs, TrainSettings

log = logging.getLogger("orchestrator")
_PROGRESS_LINES = 20


def train(
    overrides: Sequence[str] = (),
    config_dir: str | PathLike[str] | None = None,
    config_name: str | None = None,
    on_row: Callable[[Row], None] | None = None,
    **values: Any,
) -> TrainingFolder:
    """What `orchestrator train` does. Keywords are top-level keys, and take objects too."""
    settings = config.load(overrides, config_dir, config_name, values=values, schema=TrainSettings)
    require_extra("train", "torch", "transformers", "trl", "peft", "accelerate", "datasets")
    data = load_data(settings)
    folder = TrainingFolder(settings, data, on_row)
    if folder.is_finished:
        log.info("%s is already finished", folder.path)
    elif isinstance(settings.task, Progrs):
        _train_policy(settings, settings.task, data, folder)
    else:
        _fit_prm(settings, settings.task, data, folder)
    return folder


def _train_policy(settings: TrainSettings, task: Progrs, data: Data, folder: TrainingFolder) -> None:
    if not isinstance(settings.generator, HF | VLLM):
        raise ConfigError("training needs the policy's weights; use generator=hf or generator=vllm")
    settings.generator.require_installed()
    prm = _bind_prm(settings) if task.uses_prm else None
    prompts = Prompts(settings)
    data = prompts.within_limits(data, task.max_prompt_tokens, prm)
    if len(data.train.tasks) < task.problems:
        raise ConfigError(f"task.problems={task.problems}, but there are only {len(data.train.tasks)} to train on")
    from .progrs import train_policy

    train_policy(settings, data, prompts, prm, folder)


def _bind_prm(settings: TrainSettings) -> Any:
    """A judge without a model is a frozen copy of the policy as it starts."""
    prm, policy = settings.prm, settings.generator
    if isinstance(prm, Judge):
        origin = {key: getattr(policy, key) for key in ("revision", "trust_remote_code", "chat_template")}
        prm = prm.bind(None, HF(policy.model, cache_gb=1, **origin))
    if Capability.STEPS not in capabilities(prm):
        raise ConfigError(f"this {type(prm).__name__} cannot score new rollouts; name another prm")
    return prm


def _fit_prm(settings: TrainSettings, task: FitPRM, data: Data, folder: TrainingFolder) -> None:
    if Capability.PREFIX not in capabilities(settings.generator):
        raise ConfigError(f"task=prm needs the generator to {Capability.PREFIX}; use generator=hf or generator=vllm")
    chat = with_tag(ChatFormat.load(task.backbone or getattr(settings.generator, "source", settings.generator.model)))
    heldout = [problem for own in data.heldout.values() for problem in own.tasks]
    problems, file = [*data.train.tasks, *heldout], folder.labels
    longest = max(len(opening(chat, "", problem.question)) for problem in problems)
    check_room(chat, longest + len(chat.encode(SYSTEM)), settings.sampling.max_tokens)
    from .fit import fit_arguments, fit_prm

    def show(done: int) -> None:
        if done % max(1, len(problems) // _PROGRESS_LINES) == 0:
            log.info("Labelled %d of %d problems", done, len(problems))

    arguments = fit_arguments(settings, task, folder)
    folder.open()
    if task.labels:
        folder.adopt_labels(Path(task.labels).expanduser())
    try:
        runtime.run(Labeller(settings, task).label([data.train, *data.heldout.values()], file, show))
    finally:
        runtime.run(aclose(settings.generator))  # its memory is needed for the fit
    fit_prm(settings, arguments, chat, (read_labels(file, data.train.tasks), read_labels(file, heldout)), folder)
