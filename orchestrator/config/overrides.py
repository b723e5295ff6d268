"""Reads `key=value` overrides. A value is Hydra's grammar, except that a text or a path stays as typed."""

import inspect
import itertools
import typing
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..backends import ConfigError

if TYPE_CHECKING:
    from hydra.core.override_parser.types import Override


def split(override: str) -> tuple[str, str]:
    key, equals, text = override.partition("=")
    if not equals or not key.lstrip("+").replace(".", "_").replace("-", "_").isidentifier():
        raise ConfigError(f"{override!r} is not an override of the form key=value; quote a question as one argument")
    return key.lstrip("+"), text


def expand(overrides: Sequence[str]) -> list[list[str]]:
    axes = []
    for override in overrides:
        key, text = split(override)
        parsed = _parse(text)
        if parsed and parsed.is_sweep_override():
            # Hydra would respell the items (025 as 25), so a plain list is cut as typed.
            is_plain = not set(text) & set("()[]{}'\"\\")
            items = [item.strip() for item in text.split(",")] if is_plain else parsed.sweep_string_iterator()
            axes.append([f"{key}={item}" for item in items])
        else:
            axes.append([override])
    return [list(job) for job in itertools.product(*axes)]


def read_value(key: str, text: str, annotation: Any) -> Any:
    """`annotation` is that of the field being set, where it is known."""
    kinds, parsed = _leaves(annotation), _parse(text)
    takes_text = bool(kinds & {str, Path})
    is_container = bool(kinds & {list, tuple, dict, Sequence})
    if text == "null" and (type(None) in kinds or not takes_text):
        return None
    if (
        is_container
        and takes_text
        and dict not in kinds
        and text[:1] + text[-1:] == "[]"
        and not set(text) & set("'\"{")
    ):
        return [item.strip() for item in text[1:-1].split(",") if item.strip()]
    is_quoted = len(text) > 1 and text[0] == text[-1] and text[0] in "'\""
    if parsed is None or (takes_text and not is_quoted and not (is_container and text.startswith(("[", "{")))):
        return text
    if parsed.is_sweep_override():
        raise several_values(key, text)
    value = parsed.value()
    return text if isinstance(value, bool) and kinds & {int, float} and bool not in kinds else value  # k=true is not 1


def several_values(key: str, text: str) -> ConfigError:
    return ConfigError(f"{key}={text} lists several values; a sweep needs `orchestrator run -m`")


def annotation_of(owner: Any, name: str) -> Any:
    try:
        hints = typing.get_type_hints(owner if hasattr(owner, "__dataclass_fields__") else _callable_of(owner))
    except (NameError, TypeError):  # annotations that exist only for type checkers
        return None
    return hints.get(name)


def _callable_of(owner: Any) -> Any:
    return owner.__init__ if inspect.isclass(owner) else owner


def _leaves(annotation: Any) -> set[Any]:
    """Every type that the annotation mentions."""
    origin = typing.get_origin(annotation)
    if origin is typing.Literal:
        return set()
    return {origin or annotation}.union(*map(_leaves, typing.get_args(annotation)))


@lru_cache(maxsize=1024)
def _parse(text: str) -> "Override | None":
    from hydra.core.override_parser.overrides_parser import OverridesParser
    from hydra.errors import HydraException

    try:
        return OverridesParser.create().parse_override(f"key={text}")
    except HydraException:
        return None
