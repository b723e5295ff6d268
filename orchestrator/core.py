"""The `Orchestrator`: the SDK's entry point, which the command line, experiments and the server also use."""

import copy
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import fields, is_dataclass
from functools import partial
from os import PathLike
from typing import Any, Self, Unpack

from . import config, runtime
from .backends import BackendError, InputError, RejectedError
from .config.keywords import Changes, EvaluatorSpec, GeneratorSpec, Keywords
from .config.settings import Settings
from .config.sharing import BackendCache, backends_of
from .records.problem import Problem, Question
from .records.result import Result
from .records.trace import Callback, Trace
from .search.escalation import climb
from .search.roles import Roles

_ROLES = ("generator", "evaluator", "prm", "escalate")


class Orchestrator:
    """Answers questions by sampling several chains and choosing one.

    Each keyword is a top-level config key. `generator`, `evaluator`, `prm`, `strategy` and `answer` take a name
    (`"sc"`, `"hf:MODEL"`), a mapping (`{"name": "openai", "model": ..., "base_url": ...}`) or an object. Models load
    on first use. Closing frees the backends made from names and mappings; objects stay the caller's.
    """

    _config_dir: config.Folder

    def __init__(
        self, generator: GeneratorSpec | None = None, evaluator: EvaluatorSpec | None = None, **keys: Unpack[Keywords]
    ) -> None:
        given = {"generator": generator, "evaluator": evaluator, **keys}
        values = {key: value for key, value in given.items() if value is not None}
        self._cache, self._is_view, self._config_dir = BackendCache(), False, None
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
        values = overrides if isinstance(overrides, Mapping) else {}
        listed = () if isinstance(overrides, Mapping) else overrides
        self = cls.from_settings(config.load(listed, config_dir, config_name, values=values))
        self._borrowed, self._config_dir = _objects_in(values), config_dir
        return self

    @classmethod
    def from_settings(cls, settings: Settings, cache: BackendCache | None = None) -> Self:
        """With a `cache`, models are reused from it, those no longer needed are freed, and closing is left to it."""
        self = cls.__new__(cls)
        self._cache, self._borrowed, self._is_view, self._config_dir = cache or BackendCache(), [], bool(cache), None
        self.settings = self._cache.share(settings)
        if cache:
            runtime.run(cache.aclose(keep=backends_of(self.settings)))
        return self

    def replace(self, **changes: Unpack[Changes]) -> Self:
        """A view with other settings, on the same loaded models. It needs no closing.

        A mapping without a name changes only the keys that it has. Closing this orchestrator frees any new backends.
        """
        view, values = copy.copy(self), vars(self.settings) | changes
        named = {key: value for key, value in changes.items() if _has_name(key, value)}
        for key, value in changes.items():
            if (
                isinstance(value, Mapping)
                and key not in named
                and "_target_" not in value
                and (current := getattr(self.settings, key, None))
            ):
                values[key] = config.build(type(current), _arguments(current) | dict(value), f"{key}.")
        if named:
            loaded = config.load((), self._config_dir, values=named)
            values |= {key: getattr(loaded, key) for key in named}
        view._is_view, view.settings = True, config.build(type(self.settings), values)
        if any(isinstance(changes.get(role), str | Mapping) or role in named for role in _ROLES):
            self._borrowed += _objects_in(changes)
            self._borrowed += [backend for backend in backends_of(self.settings) if backend not in self._cache.backends]
            view.settings = self._cache.share(view.settings)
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
        if not self._is_view:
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
    problem = Problem.of(question)
    return await runtime.arun(climb(problem, tiers, Trace(problem.text, on_event), given))


def _has_name(key: str, value: Any) -> bool:
    """Whether a keyword's value chooses from a config group, and so must be composed."""
    if key not in (*Settings.groups, "escalate"):
        return False
    if isinstance(value, list | tuple):
        return any(isinstance(item, str | Mapping) for item in value)
    return isinstance(value, str) or (isinstance(value, Mapping) and (key == "evaluator" or "name" in value))


def _arguments(value: Any) -> dict[str, Any]:
    return (
        {field.name: getattr(value, field.name) for field in fields(value) if field.init} if is_dataclass(value) else {}
    )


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
