"""The problems to train on, and those held out."""

import json
import logging
import random
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from hashlib import blake2b
from typing import Any, NamedTuple

from ..answers import AnswerKind, MathAnswer
from ..backends import ConfigError, Count, InputError, options
from ..datasets import Dataset
from ..records.problem import Problem
from .settings import TrainSettings

log = logging.getLogger("orchestrator")


@options
class Split:
    """Hold out problems of the training set: the same ones whatever the run's seed."""

    size: Count | None = None  # by default a tenth, and at most 500


class Task(NamedTuple):
    question: str
    prompt: str  # the question with the instruction on how to answer
    gold: str


@dataclass(frozen=True)
class TaskSet:
    tasks: Sequence[Task]
    kind: AnswerKind


@dataclass(frozen=True)
class Data:
    train: TaskSet
    heldout: Mapping[str, TaskSet]

    @property
    def digest(self) -> str:
        tasks = [own.tasks for own in (self.train, *self.heldout.values())]
        return blake2b(json.dumps(tasks).encode(), digest_size=8).hexdigest()


def load_data(settings: TrainSettings) -> Data:
    train, heldout = _read("dataset", settings.dataset, settings), settings.heldout
    if isinstance(heldout, Split):
        return _split(train, heldout.size)
    if isinstance(heldout, Mapping):
        sets = {name: _read(f"heldout.{name}", dataset, settings) for name, dataset in heldout.items()}
    else:
        sets = {} if heldout is None else {"heldout": _read("heldout", heldout, settings)}
    for name, own in sets.items():
        questions = {_essence(task) for task in own.tasks}
        if shared := [task for task in train.tasks if _essence(task) in questions]:
            fault = f"{len(shared)} training problem(s) are also in {name}, such as {shared[0].question[:60]!r}"
            if not settings.skip_overlap:
                raise InputError(f"{fault}; set skip_overlap=true to leave them out of training")
            log.warning("%s, and are left out of training", fault)
            train = replace(train, tasks=[task for task in train.tasks if _essence(task) not in questions])
    return Data(train, sets)


def _read(key: str, dataset: Any, settings: TrainSettings) -> TaskSet:
    if not hasattr(type(dataset), "examples") and not hasattr(dataset, "examples"):
        raise ConfigError(f"{key} is not a dataset; for a file add {key}=file:PATH")
    if talk := next((example for example in dataset.examples if example.messages), None):
        raise InputError(f"problem {talk.id} of {key} is a conversation, and training takes only plain questions")
    graded = [example for example in dataset.examples if example.gold]
    if missing := [example.id for example in dataset.examples if not example.gold]:
        fault = f"{len(missing)} of the {len(dataset.examples)} problems in {key} have no gold answer"
        if not graded or not settings.skip_ungraded:
            advice = "set skip_ungraded=true to leave them out" if graded else f"name its column with {key}.answer"
            raise InputError(f"{fault} (the first has the id {missing[0]}), which training needs; {advice}")
        log.warning("%s and are left out", fault)
    kind = _reward_kind(settings.answer, dataset.kind)
    if isinstance(dataset, Dataset):
        dataset.check_golds(kind)
    prompts = (Problem.of(example.question).prompt(kind.instruction)[0].content for example in graded)
    return TaskSet([Task(e.question, prompt, e.gold) for e, prompt in zip(graded, prompts, strict=True)], kind)


def _reward_kind(chosen: AnswerKind, own: AnswerKind) -> AnswerKind:
    """The dataset's own grading under what the user changed. A stray last number must not earn a reward."""
    if type(chosen) is MathAnswer:
        changed = {f.name: value for f in fields(chosen) if (value := getattr(chosen, f.name)) != f.default}
        known = {f.name for f in fields(own)}  # type: ignore[arg-type]
        chosen = replace(own, **{name: changed[name] for name in changed.keys() & known})  # type: ignore[type-var]
    return replace(chosen, last_number=False) if isinstance(chosen, MathAnswer) else chosen


def _split(whole: TaskSet, size: int | None) -> Data:
    """Copies of a problem all fall on one side."""
    distinct = list(dict.fromkeys(map(_essence, whole.tasks)))
    size = size or min(max(1, len(distinct) // 10), 500)
    if size >= len(distinct):
        raise ConfigError(f"holding out {size} of {len(distinct)} problems leaves none; lower heldout.size")
    chosen = set(random.Random(0).sample(distinct, size))
    train, heldout = ([task for task in whole.tasks if (_essence(task) in chosen) == side] for side in (False, True))
    return Data(TaskSet(train, whole.kind), {"heldout": TaskSet(heldout, whole.kind)})


def _essence(task: Task) -> str:
    return "".join(unicodedata.normalize("NFKC", task.question).casefold().split())
