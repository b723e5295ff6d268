"""A set of settings as it is recorded, and as the store knows it."""

import inspect
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from ..config.identity import digest, identity, recorded_config, run_identity
from ..config.objects import OURS, TARGET
from ..config.revisions import revisions
from ..config.secrets import without_secrets
from ..config.settings import Settings
from .format1 import format1_identity, format1_scope

Keys = tuple[str, ...]
"""The key that new entries get, then the one that format 1 gave the same thing."""


@dataclass(frozen=True)
class StoreKeys:
    generators: tuple[Keys, ...]  # the first, then those to escalate to
    evaluator: Keys
    prm: Keys
    scope: Keys  # of everything that decides where chains are cut


@dataclass(frozen=True)
class Provenance:
    settings: Settings
    tree: dict[str, Any]  # from which they were built

    @cached_property
    def config(self) -> dict[str, Any]:
        """As it may be saved and shown."""
        return dict(without_secrets(self._with_secrets))

    @cached_property
    def _with_secrets(self) -> dict[str, Any]:
        """As format 1 made its keys from it."""
        return {key: node for key, node in recorded_config(self.settings, self.tree).items() if key != TARGET}

    @cached_property
    def revisions(self) -> dict[str, Any]:
        return {name: found for backend in self._used for name, found in revisions(backend).items()}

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

    def _backend_keys(self, backend: object, node: Any) -> Keys:
        found = revisions(backend) if backend in self._used else None
        return digest([identity(without_secrets(node)), found]), digest([format1_identity(node), found])

    def _scope(self) -> Keys:
        rules = {name: node for name, node in self._with_secrets.items() if name != "dataset"}
        code = _code_mark(self.settings.strategy)
        return digest([run_identity(rules), self.revisions, code]), format1_scope(rules, self.revisions, code)

    @property
    def _used(self) -> list[object]:
        """The backends that the strategy may call."""
        settings, needs = self.settings, self.settings.strategy.needs
        evaluator = settings.evaluator if needs.evaluator or needs.proxy or needs.prm else None
        prm = settings.prm if needs.prm else None
        return list(filter(None, [settings.generator, *settings.escalate, evaluator, prm]))


def _code_mark(strategy: object) -> str | int | None:
    """Where a strategy cut its chains holds only while its rule does: ours have a `version`, others their source."""
    if type(strategy).__module__.startswith(OURS):
        return getattr(strategy, "version", 1)
    with suppress(OSError, TypeError):
        return inspect.getsource(type(strategy))
    return None
