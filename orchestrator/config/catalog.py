"""What can be chosen in a config group, with a line of help from its file or its class."""

import inspect
import sys
from importlib.resources import files
from os import PathLike
from pathlib import Path
from typing import Any

import yaml

from ..backends import ConfigError, one_line
from .objects import TARGET, locate


def choices(group: str, config_dir: str | PathLike[str] | None = None) -> dict[str, Path]:
    """Each choice's file, by name. A user's own takes the place of a built-in one."""
    folders = [Path(str(files("orchestrator.conf"))), *([config_folder(config_dir)] if config_dir else [])]
    return dict(sorted({path.stem: path for folder in folders for path in (folder / group).glob("*.yaml")}.items()))


def config_folder(config_dir: str | PathLike[str]) -> Path:
    """The user's folder, with their own `_target_`s made importable."""
    folder = Path(config_dir).expanduser().resolve()
    if not folder.is_dir():
        raise ConfigError(f"the config folder {config_dir} does not exist")
    sys.path.extend({str(Path.cwd()), str(folder.parent)} - set(sys.path))
    return folder


def class_of_choice(path: Path) -> Any:
    """None where the file names none itself."""
    try:
        node = yaml.safe_load(_read(path))
    except yaml.YAMLError as error:
        raise ConfigError(f"cannot read {path}: {one_line(error)}") from error
    return locate(node[TARGET]) if isinstance(node, dict) and TARGET in node else None


def summary_of_choice(path: Path) -> str:
    """The file's opening comment, or else its class's summary."""
    opening = next((line for line in _read(path).splitlines() if "@package" not in line), "")
    if opening.startswith("#"):
        return opening.lstrip("# ")
    cls = class_of_choice(path)
    return summary_of(cls) if cls else ""


def summary_of(cls: object) -> str:
    """The first line of a class's own docstring, or else of its module's."""
    own = vars(cls).get("__doc__") if inspect.isclass(cls) else cls.__doc__
    if not own or own.startswith(f"{getattr(cls, '__name__', '')}("):  # a dataclass writes its signature there
        own = getattr(inspect.getmodule(cls), "__doc__", None)
    return (own or "").strip().partition("\n")[0]


def _read(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except (OSError, UnicodeDecodeError) as error:
        raise ConfigError(f"cannot read {path}: {one_line(error)}") from error
