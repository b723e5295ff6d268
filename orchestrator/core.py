"""The `Orchestrator`: the SDK's entry point, which the command line, experiments and the server also use."""

import copy
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from os import PathLike
from typing import Any, Self

from . import config, runtime
from .backends import BackendError, InputError, RejectedError
from .config.settings import Settings
from .config.sharing import BackendCache, backends_of
from .records.problem import Problem, Question
from .records.result import Result
from .records.trace import Callback, Trace
from .search.escalation import climb
from .search.roles import Roles


class Orchestrator:
    """Answers questions by sampling several chains and choosing one.

    Each keyword is a top-level config key. `generator`, `evaluator`, `prm`, `strategy` and `answer` take a name
    (`"sc"`, `"hf:MODEL"`), a mapping (`{"name": "openai", "model": ..., "base_url": ...}`) or an object. Models load
    on first use. Closing frees the backends made from names and mappings; objects stay the caller's.
    """

    def __init__(self, generator: Any = None, evaluator: Any = None, **keys: Any) -> None:
        keys = {"generator": generator, "evaluator": evaluator, **keys}
        values = {key: value for key, value in keys.items() if value is not None}
        self._cache = BackendCache()
        self.settings = self._cache.share(config.load(values=values))
        self._borrowed = _objects_in(values)

    @classmethod
    def from_config(
        cls,
        overrides: Sequence[str] | Mapping[str, Any] = (),
        config_dir: str | PathLike[str] | None = None,
        config_name: str | None = None,
    ) -> Self:
        """From the command line's overrides, or from a mapping such as a node of your own Hydra config."""
        if not isinstance(overrides, Mapping):
            return cls.from_settings(config.load(overrides, config_dir, config_name))
        self = cls.from_settings(config.load((), config_dir, config_name, values=overrides))
        self._borrowed = _objects_in(overrides)
        return self

    @classmethod
    def from_settings(cls, settings: Settings, cache: BackendCache | None = None) -> Self:
        """With a `cache`, models are reused from it, those no longer needed are freed, and closing is left to it."""
        self = cls.__new__(cls)
        self._cache, self._borrowed = BackendCache(), []
        self.settings = (cache or self._cache).share(settings)
        if cache:
            runtime.run(cache.aclose(keep=backends_of(self.settings)))
        return self

    def replace(self, **changes: Any) -> Self:
        """A cheap view with other settings, given as objects, on the same loaded models. It needs no closing."""
        view = copy.copy(self)
        view._cache, view.settings = BackendCache(), config.build(type(self.settings), vars(self.settings) | changes)
        return view

    def check(self) -> list[Roles]:
        """Refuse an impossible pairing. Every solve begins with this; it loads nothing and calls nobody."""
        return [Roles.assign(self.settings, g) for g in (self.settings.generator, *self.settings.escalate)]

    def solve(self, question: Question, on_event: Callback | None = None) -> Result:
        """Raises if the question cannot be worked on. Chains that give no answer make a result whose answer is None."""
        return runtime.run(self.asolve(question, on_event))

    def solve_many(self, questions: Iterable[Question], on_event: Callback | None = None) -> list[Result]:
        """Results in the questions' order. A question that fails gets a result with `error`; the rest go on."""
        return runtime.run(self.asolve_many(questions, on_event))

    def select(self, question: Question, chains: Sequence[str], on_event: Callback | None = None) -> Result:
        """Choose among chains that you already have. Each counts as having ended by itself."""
        return runtime.run(self.aselect(question, chains, on_event))

    async def asolve(self, question: Question, on_event: Callback | None = None) -> Result:
        return _unless_failed(await _climb(question, self.check(), on_event))

    async def attempt(self, question: Question, on_event: Callback | None = None) -> Result:
        """As `asolve`, but a fault that concerns only this question is returned in the result's `error`."""
        try:
            return await _climb(question, self.check(), on_event)
        except (InputError, BackendError, RejectedError) as error:
            return Result(question if isinstance(question, str) else str(question), error=str(error), exception=error)

    async def asolve_many(self, questions: Iterable[Question], on_event: Callback | None = None) -> list[Result]:
        if isinstance(questions, str):
            raise InputError("solve_many takes a list of questions; for one, use solve")
        self.check()
        attempt = partial(self.attempt, on_event=on_event)
        results = await runtime.arun(runtime.each(attempt, list(questions), self.settings.concurrency))
        if results and all(isinstance(result.exception, RejectedError) for result in results):
            _unless_failed(results[0])  # then the fault is the set-up's
        return results

    async def aselect(self, question: Question, chains: Sequence[str], on_event: Callback | None = None) -> Result:
        if isinstance(chains, str) or not len(chains) or not all(isinstance(chain, str) for chain in chains):
            raise InputError("select needs a list of one or more chains, each a string")
        roles = Roles.assign(self.settings, self.settings.generator, chains_given=True)
        return _unless_failed(await _climb(question, [roles], on_event, list(chains)))

    def close(self) -> None:
        runtime.run(self.aclose())

    async def aclose(self) -> None:
        await runtime.arun(self._cache.aclose(keep=self._borrowed))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.aclose()


async def _climb(
    question: Question, tiers: Sequence[Roles], on_event: Callback | None, given: Sequence[str] | None = None
) -> Result:
    return await runtime.arun(climb(Problem.of(question), tiers, Trace(on_event), given))


def _objects_in(value: Any) -> list[Any]:
    """Whatever the caller passed, at any depth."""
    if isinstance(value, Mapping | list | tuple):
        items = value.values() if isinstance(value, Mapping) else value
        return [found for item in items for found in _objects_in(item)]
    return [value]


def _unless_failed(result: Result) -> Result:
    if result.exception:
        raise result.exception
    return result
