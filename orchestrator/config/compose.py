"""Composes Hydra's groups, the user's files and the overrides into one plain tree."""

import inspect
import re
import threading
from collections.abc import Mapping, Sequence
from functools import lru_cache
from os import PathLike
from typing import Any, cast

import yaml
from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra._internal.config_search_path_impl import ConfigSearchPathImpl
from hydra.core.config_store import ConfigStore
from hydra.core.plugins import Plugins
from hydra.errors import HydraException
from hydra.types import RunMode
from omegaconf import DictConfig, ListConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from ..backends import ConfigError, one_line
from .catalog import config_folder
from .escapes import ADVICE, refuse_mangled_texts
from .objects import TARGET, locate
from .overrides import annotation_of, read_value, several_values, split
from .replayed import take_problems_from_replay
from .settings import Settings

_ROOT = "_orchestrator_root_"
_root_in_use = threading.Lock()


def compose(
    schema: Any,
    overrides: Sequence[str],
    config_dir: str | PathLike[str] | None,
    config_name: str | None,
    values: Mapping[str, Any],
) -> dict[str, Any]:
    if isinstance(overrides, str):
        raise ConfigError('overrides are a list, such as ["strategy=sc", "k=16"]')
    try:
        composer = Composer(schema, config_dir, config_name)
        tree = composer.tree([split(override) for override in overrides], _plain(values))
        refuse_mangled_texts(tree)
    except (HydraException, OmegaConfBaseException, yaml.YAMLError, UnicodeDecodeError, OSError) as error:
        fault = one_line(error).partition(" Config search path")[0]
        advice = f"; {ADVICE}" if "double-quoted scalar" in fault and "escape" in fault else ""
        raise ConfigError(f"cannot read the config: {fault}{advice}") from error
    except RecursionError:
        raise ConfigError("the config is nested too deeply") from None
    return tree


class Composer:
    """Has a loader of its own, so it works inside a user's Hydra app and leaves that app's state alone."""

    def __init__(self, schema: Any, config_dir: str | PathLike[str] | None, config_name: str | None) -> None:
        self.schema, self.config_dir = schema, config_dir
        self.config_name = config_name and config_name.removesuffix(".yaml")
        self.groups: dict[str, str | None] = {**schema.groups, "experiment": None}
        search_path = ConfigSearchPathImpl()
        if config_dir:
            search_path.append("user", f"file://{config_folder(config_dir)}")
        search_path.append("orchestrator", "pkg://orchestrator.conf")
        search_path.append("hydra", "pkg://hydra.conf")
        search_path.append("schema", "structured://")
        with _root_in_use:
            Plugins.instance()  # registers the readers of these kinds of path
        self.loader = ConfigLoaderImpl(search_path)

    def tree(self, overrides: Sequence[tuple[str, str]], values: dict[str, Any]) -> dict[str, Any]:
        specs = {key: text for key, text in overrides if key in self.groups}
        specs |= {key: value for key, value in values.items() if key in self.groups and value is not None}
        if isinstance(listed := specs.get("generator"), str) and listed.startswith("["):
            specs["generator"] = read_value("generator", listed, list[str])
        choices = {group: name for group, spec in specs.items() if (name := _name_in(spec))}
        is_built_in = not (self.config_dir or self.config_name)
        config = OmegaConf.create(_built_in(self.schema, *choices.items())) if is_built_in else self.compose(choices)
        for group in choices:
            if isinstance(specs[group], str) and (main := specs[group].partition(":")[2]):
                parameters = inspect.signature(self._owner(config, [group]) or object).parameters
                _assign(config, f"{group}.{'model' if 'model' in parameters else 'path'}", main)
        has_ensemble = isinstance(specs.get("generator", config.get("generator")), list | tuple | ListConfig)
        for key, text in overrides:
            if has_ensemble and key.startswith("generator."):
                raise ConfigError(f"{key} does not say which of the generators; give each its keys in a YAML file")
            if key not in self.groups:
                *parents, name = key.split(".")
                _assign(config, key, read_value(key, text, annotation_of(self._owner(config, parents), name)))

        tree: dict[str, Any] = OmegaConf.to_container(config, resolve=True, throw_on_missing=True)  # type: ignore[assignment]
        for key, value in values.items():
            if isinstance(value, dict) and TARGET not in value:
                own = {name: item for name, item in value.items() if key not in self.groups or name != "name"}
                tree[key] = {**(tree.get(key) or {}), **own}
            elif key not in choices and (value is not None or key not in self.groups):
                tree[key] = value
        if has_ensemble:
            tree["generator"] = [self._generator(spec) for spec in specs.get("generator", tree["generator"])]
        if isinstance(evaluator := tree.get("evaluator"), dict) and TARGET not in evaluator:
            tree["evaluator"] = {TARGET: "orchestrator.backends.HF", **evaluator} if evaluator else None
        if stronger := tree.get("escalate"):
            tree["escalate"] = [
                self._generator(spec) for spec in ([stronger] if isinstance(stronger, str) else stronger)
            ]
        if "dataset" not in specs:
            take_problems_from_replay(tree)
        return tree

    def _generator(self, spec: Any) -> Any:
        return Composer(Settings, self.config_dir, None).tree([], {"generator": spec})["generator"]

    def compose(self, choices: Mapping[str, str]) -> DictConfig:
        for group, name in choices.items():
            if "," in name:
                raise several_values(group, name)
            if name not in (known := self.loader.get_group_options(group)):
                raise ConfigError(f"unknown {group} {name!r}; choose from {', '.join(known) or 'your --config-dir'}")
        own, listed = self._groups_in_users_file()
        defaults: list[Any] = [{group: name} for group, name in self.schema.groups.items() if group not in own | listed]
        defaults += [
            "_self_",
            *filter(None, [self.config_name]),
            *([] if "experiment" in own else [{"experiment": None}]),
        ]
        # The simple defaults are in the tree so that a user's YAML can interpolate them.
        parameters = inspect.signature(self.schema).parameters.values()
        simple = {p.name: p.default for p in parameters if isinstance(p.default, int | float)}
        chosen = [f"{group}={name}" for group, name in choices.items() if group not in listed]
        with _root_in_use:
            ConfigStore.instance().store(_ROOT, {"defaults": defaults, **simple})
            config = self.loader.load_configuration(_ROOT, chosen, RunMode.RUN)
        OmegaConf.set_struct(config, False)
        del config["hydra"]
        if "generator" in listed & choices.keys():  # Hydra merges no list with a mapping
            config.generator = self._generator(choices["generator"])
        return config

    def _groups_in_users_file(self) -> tuple[set[str], set[str]]:
        """Those that its defaults choose, and those for which it gives a list."""
        if not self.config_name:
            return set(), set()
        if (found := self.loader.repository.load_config(self.config_name)) is None:
            raise ConfigError(f"there is no {self.config_name}.yaml in {self.config_dir or 'a --config-dir'}")
        chosen = {entry.get_group_path() for entry in _located(found.defaults_list) if not entry.is_override()}
        keys = OmegaConf.to_container(found.config)
        return chosen, {"generator"} if isinstance(keys, dict) and isinstance(keys.get("generator"), list) else set()

    def _owner(self, config: DictConfig, path: Sequence[str]) -> Any:
        """The class whose fields stand at `path`."""
        if not path:
            return self.schema
        if target := OmegaConf.select(config, ".".join([*path, TARGET]), throw_on_resolution_failure=False):
            return locate(target)
        if list(path) == ["evaluator"]:
            return locate("orchestrator.backends.HF")
        return annotation_of(self._owner(config, path[:-1]), path[-1])


@lru_cache(maxsize=256)
def _built_in(schema: Any, *choices: tuple[str, str]) -> dict[str, Any]:
    """Our own files do not change, and a sweep or a server composes the same ones again and again."""
    return cast(dict[str, Any], OmegaConf.to_container(Composer(schema, None, None).compose(dict(choices))))


def _located(defaults: Any) -> list[Any]:
    for entry in defaults or ():
        entry.update_parent("", "")
    return [entry for entry in defaults or () if not entry.is_self()]


def _name_in(spec: Any) -> str | None:
    """The group option that `name`, `name:MODEL` or `{"name": ...}` chooses."""
    if isinstance(spec, dict):
        return None if TARGET in spec else spec.get("name")
    return (spec.partition(":")[0] or repr(spec)) if isinstance(spec, str) else None


def _assign(config: DictConfig, key: str, value: Any) -> None:
    OmegaConf.update(config, key, escaped(value), merge=isinstance(value, dict), force_add=True)


def escaped(value: Any) -> Any:
    """Typed text is never an interpolation."""
    if isinstance(value, list):
        return [escaped(item) for item in value]
    if isinstance(value, dict):
        return {name: escaped(item) for name, item in value.items()}
    return re.sub(r"(\\*)\$\{", r"\1\1\\${", value) if isinstance(value, str) else value


def _plain(value: Any) -> Any:
    if isinstance(value, DictConfig | ListConfig):
        return OmegaConf.to_container(value, resolve=True)
    return {name: _plain(item) for name, item in value.items()} if isinstance(value, Mapping) else value
