"""What a request may choose from. It is all built at start-up, so no request text ever reaches the config."""

import re
from fnmatch import fnmatchcase
from typing import Any

from .. import config
from ..answers import AnswerKind
from ..answers.expected import without_stock_instruction
from ..backends import ConfigError
from ..config.compose import Composer
from ..core import Orchestrator
from ..strategies import Strategy
from .errors import ApiError, refusal
from .settings import ServeSettings

DEFAULT = "default"
_MODEL = re.compile(r"(.*?)(?::([0-9]{1,9}))?", re.DOTALL)


class Catalog:
    def __init__(self, orchestrator: Orchestrator, settings: ServeSettings, config_dir: config.Folder) -> None:
        composer = Composer(ServeSettings, config_dir, None)
        known = _options(composer, "strategy", settings.strategy, settings.strategies)
        self.strategies: dict[str, Strategy] = {DEFAULT: settings.strategy, **known}
        kinds = {DEFAULT: settings.answer, **_options(composer, "answer", settings.answer)}
        self.answers = {name: without_stock_instruction(kind) for name, kind in kinds.items()}
        self._own_name = getattr(settings.generator, "model", None)
        self._impossible: dict[str, str] = {}
        for name, strategy in known.items():
            try:
                orchestrator.replace(strategy=strategy).check()
            except ConfigError as error:
                if settings.strategies:
                    raise
                self._impossible[name] = str(error)
                del self.strategies[name]
        self._aliases = settings.aliases
        for alias, target in self._aliases.items():
            strategy, k = _split(target)
            if strategy not in self.strategies or not (k is None or 1 <= k <= settings.most_chains):
                raise ConfigError(f"aliases: {alias} should name {self._advice}, at most {settings.most_chains}")

    @property
    def names(self) -> list[str]:
        return [*self.strategies, *(alias for alias in self._aliases if "*" not in alias)]

    def alias(self, name: str) -> str | None:
        """The model that another provider's name stands for. A pattern never hides one of the server's own names."""
        strategy, _ = _split(name)
        if name in self._aliases or name == self._own_name or strategy in (*self.strategies, *self._impossible):
            return self._aliases.get(name)
        return next((target for pattern, target in self._aliases.items() if fnmatchcase(name, pattern)), None)

    def model(self, name: str) -> tuple[str, int | None]:
        """The strategy and k of `STRATEGY` or `STRATEGY:K`. The generator's own name stands for the default."""
        if (name := self.alias(name) or name) == self._own_name:
            return DEFAULT, None
        strategy, k = _split(name)
        if strategy not in self.strategies and strategy not in self._impossible:
            message = f"there is no such model; use {self._advice}, or start the server with aliases=[NAME]"
            raise ApiError(404, message, "model_not_found", "model")
        self.strategy(strategy, "model")
        return strategy, k

    def strategy(self, name: str, param: str = "strategy") -> Strategy:
        if name in self._impossible:
            raise refusal(param, f"this server's backends cannot run it ({self._impossible[name]})")
        if name not in self.strategies:
            raise refusal(param, f"should be one of {', '.join(self.strategies)}")
        return self.strategies[name]

    def answer(self, name: str) -> AnswerKind:
        if name not in self.answers:
            raise refusal("answer", f"should be one of {', '.join(self.answers)}")
        return self.answers[name]

    @property
    def _advice(self) -> str:
        return f"one of {', '.join(self.strategies)}, with :K to set k"


def _split(model: str) -> tuple[str, int | None]:
    strategy, k = _MODEL.fullmatch(model).groups()  # type: ignore[union-attr]
    return strategy, int(k) if k else None


def _options(composer: Composer, group: str, configured: Any, names: list[str] | None = None) -> dict[str, Any]:
    """The group's options by name. The configured one, with its overrides, stands for the only option of its class."""
    built = {}
    for name in composer.loader.get_group_options(group) if names is None else names:
        try:
            built[name] = config.instantiate(composer.tree([], {group: name})[group], f"{group}.")
        except ConfigError:  # such as `label`, which needs its labels
            if names:
                raise
    alike = [name for name, option in built.items() if type(option) is type(configured)]
    return built | {alike[0]: configured} if len(alike) == 1 else built
