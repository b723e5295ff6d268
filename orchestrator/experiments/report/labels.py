"""Short names, read off configs. No class that a run's files name is ever imported."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache
from importlib.resources import files
from pathlib import PurePath
from types import SimpleNamespace
from typing import Any

import yaml

from ...backends import Capability, ConfigError
from ...config import build, describe, flatten, instantiate
from ...config.catalog import summary_of
from ...config.identity import digest, identity
from ...config.objects import TARGET
from ...strategies import Auto, Strategy

Config = Mapping[str, Any]

RANDOMNESS = ("temperature", "top_p", "top_k")  # what a greedy strategy ignores of `sampling`
_LONGEST_VALUE = 32


def backend_name(backend: Config) -> str:
    """Its model or file, without the owner or the folder; else its class."""
    if isinstance(inner := backend.get("backend"), Mapping):
        return f"{_class_name(backend[TARGET])} {backend_name(inner)}"
    if members := backend.get("members"):
        return " + ".join(map(backend_name, members))
    source = backend.get("model") or backend.get("path")
    return PurePath(str(source)).name or str(source) if source else _class_name(backend[TARGET])


def strategy_name(strategy: Config) -> tuple[str, list[str]]:
    """As `strategy=` takes it, and the options that are not the defaults. A user's own goes by its class."""
    if strategy[TARGET] not in _built_in():
        return _class_name(strategy[TARGET]), []
    name, default = _built_in()[strategy[TARGET]]
    defaults = identity(describe(default))
    return name, [setting(key, value) for key, value in strategy.items() if value != defaults.get(key)]


def strategy_description(strategy: Config) -> str:
    if strategy[TARGET] not in _built_in():
        return f"The class {strategy[TARGET]}, which is not built in."
    return summary_of(type(_built_in()[strategy[TARGET]][1]))


def built_in_strategy(strategy: Config, needs: Config) -> Strategy | None:
    """None for a user's own, and for one with options that this version does not take. `needs` are the run's."""
    if strategy[TARGET] == Auto.__name__:  # it chose by the backends, so stand in for those that it went on to use
        able = SimpleNamespace(capabilities=set(Capability))
        return Auto.given(able, able if needs["evaluator"] else None, able if needs["prm"] else None, False)
    if strategy[TARGET] in _built_in() and json.dumps(strategy).count(TARGET) == 1:  # no other class is imported
        with suppress(ConfigError):
            options = {key: value for key, value in strategy.items() if key != TARGET}
            return build(type(_built_in()[strategy[TARGET]][1]), options)
    return None


def setting(key: str, value: Any) -> str:
    if key.endswith(TARGET):
        return f"{key.removesuffix(TARGET).rstrip('.') or 'class'}={_class_name(value)}"
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    if len(text) > _LONGEST_VALUE:
        text = f"...{text[-_LONGEST_VALUE:]}" if re.fullmatch(r"\S*/\S*", text) else f"#{digest(value)[:6]}"
    return f"{re.sub(r'^(strategy|sampling|task)[.]', '', key)}={text}"


def titled(name: str, details: Sequence[str]) -> str:
    return f"{name} ({', '.join(dict.fromkeys(details))})" if details else name


def differences(config: Config, others: Sequence[Config]) -> list[str]:
    """The settings of `config` that are not the same in all of `others`; a switch only if it is not as in most."""
    rivals = Counter(key for other in others for key in _differing(config, other))
    return [
        setting(key, value)
        for key, value in flatten(config).items()
        if rivals[key] and (not isinstance(value, bool) or 2 * rivals[key] >= len(others))
    ]


def tell_apart(names: Sequence[str], configs: Sequence[Config]) -> list[str]:
    """A name for each config: equal configs share one, and others never do."""
    labels = [
        titled(name, differences(config, [c for n, c in zip(names, configs, strict=True) if n == name]))
        for name, config in zip(names, configs, strict=True)
    ]
    return made_distinct(labels, configs)


def made_distinct(labels: Sequence[str], configs: Sequence[Config]) -> list[str]:
    """The last resort, as for long values that end alike."""
    marks = [digest(config)[:6] for config in configs]
    pairs = list(zip(labels, marks, strict=True))
    return [f"{label} #{mark}" if len({m for n, m in pairs if n == label}) > 1 else label for label, mark in pairs]


def _differing(own: Any, other: Any, key: str = "") -> Iterator[str]:
    """Of two parts of different classes only the class is named, and what they both have."""
    if not isinstance(own, Mapping):
        yield from [key] if own != other else []
        return
    other = other if isinstance(other, Mapping) else {}
    is_alike = own.get(TARGET) == other.get(TARGET)
    for name, value in own.items():
        path = f"{key}.{name}".lstrip(".")
        if name in other or name == TARGET or (is_alike and not (key == "sampling" and name in RANDOMNESS)):
            yield from _differing(value, other.get(name), path)


def _class_name(target: str) -> str:
    return target.rpartition(".")[2]


@cache
def _built_in() -> dict[str, tuple[str, Strategy]]:
    """Our own strategies with their names, by the name of their class, as in a run's identity."""
    found = {}
    for file in files("orchestrator.conf").joinpath("strategy").iterdir():
        if file.name.endswith(".yaml") and list(node := yaml.safe_load(file.read_bytes())) == [TARGET]:
            found[_class_name(node[TARGET])] = file.name.removesuffix(".yaml"), instantiate(node)
    return found
