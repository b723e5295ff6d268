"""What an executor is, and what it is given to do."""

from concurrent.futures import Future
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, Protocol, runtime_checkable

from ...config.settings import Settings
from ...datasets import Example
from ...store import Activity, StoreKeys
from ..solver import Outcome


@dataclass(frozen=True)
class Assignment:
    """What workers need to know of a job."""

    settings: Settings
    tree: dict[str, Any]  # from which another process can build the settings
    keys: StoreKeys
    num_problems: int


class Workers(Protocol):
    """They last for a whole sweep, and keep the models that the next job also uses."""

    slots: int  # how many of the job's problems to have in flight

    @property
    def activity(self) -> Activity:
        """The chains in flight, and all that was paid since the job was assigned. It never waits for a worker."""

    def assign(self, job: Assignment) -> None: ...

    def submit(self, example: Example) -> Future[Outcome]: ...


@runtime_checkable
class Executor(Protocol):
    def start(self, store: str | None) -> AbstractContextManager[Workers]: ...
