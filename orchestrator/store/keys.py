"""A set of settings as it is recorded, and as the store knows it."""

import inspect
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

from ..config.identity import digest, identity, recorded_config, run_identity
from ..config.objects import OURS, TARGET
from ..config.revisions import revisions
from ..config.secrets import without_secrets
from ..config.settings import Settings
from .format1 import format1_identity, format1_scope
from .marks import Mark, Survey, marked_parts

Keys = tuple[str, ...]
"""The key that new entries get, then the one that format 1 gave the same thing, unless that was another model's."""


@dataclass(frozen=True)
class BackendKeys:
    keys: Keys
    fault: str | None = None  # why it may not be called: see `Mark.is_assumed`


@dataclass(frozen=True)
class StoreKeys:
    generators: tuple[BackendKeys, ...]  # the first, then those to escalate to
    evaluator: BackendKeys
    prm: BackendKeys
    scope: Keys  # of everything that decides where chains are cut


@dataclass(frozen=True)
class Provenance:
    settings: Settings
    tree: dict[str, Any]  # from which they were built
    marks: Mapping[str, Mark] = field(default_factory=dict)  # none until it is `surveyed`

    def surveyed(self, survey: Survey) -> Self:
        return replace(self, marks=survey.marks(self.backends))

    @cached_property
    def config(self) -> dict[str, Any]:
        """As it may be saved and shown."""
        return dict(without_secrets(self._with_secrets))

    @cached_property
    def backends(self) -> list[object]:
        """Those that the strategy may call."""
        settings, needs = self.settings, self.settings.strategy.needs
        evaluator = settings.evaluator if needs.evaluator or needs.proxy or needs.prm else None
        prm = settings.prm if needs.prm else None
        return list(filter(None, [settings.generator, *settings.escalate, evaluator, prm]))

    @cached_property
    def revisions(self) -> dict[str, Any]:
        """Of models' and replays' files."""
        return {name: found for backend in self.backends for name, found in revisions(backend).items()}

    @cached_property
    def revisions_and_marks(self) -> dict[str, Any]:
        """Two servers may use one name, so a name that is taken gets the key of its config."""
        found = dict(self.revisions)
        for key, mark in self.marks.items():
            if mark.revision or not mark.fault:
                found[f"{mark.name} ({key[:8]})" if mark.name in found else mark.name] = mark.revision
        return found

    @cached_property
    def keys(self) -> StoreKeys:
        settings, config = self.settings, self._with_secrets
        generators = [settings.generator, *settings.escalate]
        return StoreKeys(
            tuple(map(self._backend_keys, generators, [config["generator"], *config["escalate"]])),
            self._backend_keys(settings.evaluator, config["evaluator"]),
            self._backend_keys(settings.prm, config["prm"]),
            self._scope(),
        )

    @cached_property
    def _with_secrets(self) -> dict[str, Any]:
        """As format 1 made its keys from it."""
        return {key: node for key, node in recorded_config(self.settings, self.tree).items() if key != TARGET}

    def _backend_keys(self, backend: object, node: Any) -> BackendKeys:
        found = revisions(backend) if backend in self.backends else None
        parts = tuple(key for key, _ in marked_parts([backend]))
        marks = [mark for key, mark in self.marks.items() if key.startswith(parts)]
        keys = _keys([identity(without_secrets(node)), found], digest([format1_identity(node), found]), marks)
        return BackendKeys(keys, next((mark.fault for mark in marks if mark.is_assumed), None))

    def _scope(self) -> Keys:
        rules = {name: node for name, node in self._with_secrets.items() if name != "dataset"}
        code = _code_mark(self.settings.strategy)
        format1 = format1_scope(rules, self.revisions, code)
        return _keys([run_identity(rules), self.revisions, code], format1, list(self.marks.values()))


def _keys(parts: Iterable[Any], format1: str, marks: list[Mark]) -> Keys:
    key = digest([*parts, *(mark.text for mark in marks)])
    return (key, format1) if all(mark.is_first for mark in marks) else (key,)


def _code_mark(strategy: object) -> str | int | None:
    """Where a strategy cut its chains holds only while its rule does: ours have a `version`, others their source."""
    if type(strategy).__module__.startswith(OURS):
        return getattr(strategy, "version", 1)
    with suppress(OSError, TypeError):
        return inspect.getsource(type(strategy))
    return None
