"""Between plain config trees and the objects that their `_target_` keys name."""

import inspect
import sys
from collections.abc import Callable, Mapping
from dataclasses import fields, is_dataclass
from itertools import accumulate
from pathlib import PurePath
from pkgutil import resolve_name
from typing import Any, TypeVar

from pydantic import ValidationError

from ..backends import ConfigError, one_line

T = TypeVar("T")
TARGET = "_target_"
OURS = "orchestrator."


class UnknownKeyError(ConfigError):
    def __init__(self, key: str) -> None:
        super().__init__(f"unknown key {key}")
        self.key = key


def locate(target: str) -> Any:
    try:
        return resolve_name(target)
    except (ImportError, AttributeError, ValueError) as error:
        raise ConfigError(f"cannot import {TARGET} {target!r}: {one_line(error)}") from error


def instantiate(node: Any, key: str = "") -> Any:
    """Like Hydra's, but text is never interpolated again and a fault is one line that names its key."""
    if isinstance(node, list):
        return [instantiate(item, key) for item in node]
    if not isinstance(node, dict):
        return node
    if TARGET in node:
        return construct(locate(node[TARGET]), {name: value for name, value in node.items() if name != TARGET}, key)
    return {name: instantiate(value, f"{key}{name}.") for name, value in node.items()}


def construct(cls: Callable[..., T], node: Mapping[str, Any], key: str = "") -> T:
    known = inspect.signature(cls).parameters
    if not any(parameter.kind is parameter.VAR_KEYWORD for parameter in known.values()):
        for name in node:
            if name not in known:
                raise UnknownKeyError(f"{key}{name}")
    arguments = instantiate(dict(node), key)
    try:
        return cls(**arguments)
    except ValidationError as error:
        raise _explained(error, key) from error
    except ConfigError:
        raise
    except (TypeError, ValueError) as error:
        raise ConfigError(f"{key.rstrip('.') or 'config'}: {one_line(error)}") from error


def describe(value: Any) -> Any:
    """The resolved config as plain data, which `instantiate` turns back. Fields hidden from `repr` are left out."""
    if isinstance(value, Mapping):
        return {name: describe(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [describe(item) for item in value]
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, PurePath):
        return str(value)
    if isinstance(value, type):
        return public_name(value)
    shown = {f.name: getattr(value, f.name) for f in fields(value) if f.init and f.repr} if is_dataclass(value) else {}
    return {TARGET: public_name(type(value)), **describe(shown)}


def public_name(cls: type) -> str:
    """Where to import a class from. For one of ours that is the first package to export it, whichever file has it."""
    module = cls.__module__
    if module.startswith(OURS):
        packages = accumulate(module.split("."), lambda package, part: f"{package}.{part}")
        module = next((name for name in packages if vars(sys.modules[name]).get(cls.__name__) is cls), module)
    return f"{module}.{cls.__qualname__}"


def flatten(config: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for name, value in config.items():
        flat |= flatten(value, f"{prefix}{name}.") if isinstance(value, Mapping) else {prefix + name: value}
    return flat


def _explained(error: ValidationError, key: str) -> ConfigError:
    fault = error.errors()[0]
    where = (key + ".".join(map(str, fault["loc"]))).rstrip(".")
    if fault["type"] in ("missing", "missing_argument"):
        return ConfigError(f"{where} is required; add {where}=...")
    if fault["type"] == "unexpected_keyword_argument":
        return UnknownKeyError(where)
    message = fault["msg"].removeprefix("Value error, ").replace("Input should", "should")
    return ConfigError(f"{where}: {message}" if where else message)
