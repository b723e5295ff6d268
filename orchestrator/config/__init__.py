"""From overrides and YAML files to validated settings, and back."""

from collections.abc import Callable, Mapping, Sequence
from os import PathLike
from typing import Any, TypeVar, overload

from ..backends import ConfigError
from .objects import UnknownKeyError, construct, describe, flatten, instantiate
from .settings import Settings

__all__ = ["build", "describe", "expand_sweep", "flatten", "instantiate", "load"]

S = TypeVar("S")
Folder = str | PathLike[str] | None


@overload
def load(
    overrides: Sequence[str] = (),
    config_dir: Folder = None,
    config_name: str | None = None,
    *,
    values: Mapping[str, Any] | None = None,
) -> Settings: ...
@overload
def load(
    overrides: Sequence[str] = (),
    config_dir: Folder = None,
    config_name: str | None = None,
    *,
    values: Mapping[str, Any] | None = None,
    schema: type[S],
) -> S: ...
def load(
    overrides: Sequence[str] = (),
    config_dir: Folder = None,
    config_name: str | None = None,
    *,
    values: Mapping[str, Any] | None = None,
    schema: Any = Settings,
) -> Any:
    """Later wins: the classes' defaults, the groups' YAML, `config_name`, `experiment=`, `overrides`, `values`.

    `schema` is an `@options` class whose `groups` maps each config group to its default choice.
    """
    from .compose import compose

    return build(schema, compose(schema, overrides, config_dir, config_name, values or {}))


def build(cls: Callable[..., S], node: Mapping[str, Any], key: str = "") -> S:
    """Settings from a composed config. For an unknown key, the error says which was probably meant."""
    try:
        return construct(cls, node, key)
    except UnknownKeyError as error:
        from .keys import keys_of, suggestion

        raise ConfigError(f"{error}; {suggestion(error.key, list(keys_of(cls, node, key)))}") from None


def expand_sweep(overrides: Sequence[str]) -> list[list[str]]:
    """The overrides of each job of a `-m` sweep."""
    from .overrides import expand

    return expand(overrides)
