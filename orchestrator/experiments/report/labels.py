"""Short names, read off configs. No class that a run's files name is ever imported."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from importlib.resources import files
from pathlib import PurePath
from typing import Any

import yaml

from ...config import describe, flatten, instantiate
from ...config.identity import digest
from ...config.objects import TARGET

Config = Mapping[str, Any]

RANDOMNESS = ("temperature", "top_p", "top_k")  # what a greedy strategy ignores of `sampling`
_LONGEST_VALUE = 32


def backend_name(backend: Config) -> str:
    """Its model or file, without the owner or the folder; else its class."""
    if isinstance(inner := backend.get("backend"), Mapping):
        return f"{_class_name(backend[TARGET])} {backend_name(inner)}"
    source = backend.get("model") or backend.get("path")
    return PurePath(str(source)).name or str(source) if source else _class_name(backend[TARGET])


def strategy_name(strategy: Config) -> tuple[str, list[str]]:
    """As `strategy=` takes it, and the options that are not the defaults. A user's own goes by its class."""
    name, defaults = _built_in().get(strategy[TARGET], (_class_name(strategy[TARGET]), strategy))
    return name, [setting(key, value) for key, value in strategy.items() if value != defaults.get(key, value)]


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
def _built_in() -> dict[str, tuple[str, Config]]:
    """For each of our own strategy classes, its name and its defaults."""
    found = {}
    for file in files("orchestrator.conf").joinpath("strategy").iterdir():
        if file.name.endswith(".yaml") and list(node := yaml.safe_load(file.read_bytes())) == [TARGET]:
            defaults = describe(instantiate(node))
            defaults[TARGET] = _class_name(defaults[TARGET])  # as in a run's identity
            found[defaults[TARGET]] = file.name.removesuffix(".yaml"), defaults
    return found
