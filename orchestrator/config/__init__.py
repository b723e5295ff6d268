"""From overrides and YAML files to validated settings, and back."""

from collections.abc import Mapping, Sequence
from os import PathLike
from typing import Any, TypeVar, overload

from .objects import build, describe, flatten, instantiate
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


def expand_sweep(overrides: Sequence[str]) -> list[list[str]]:
    """The overrides of each job of a `-m` sweep."""
    from .overrides import expand

    return expand(overrides)
