"""`orchestrator list`."""

import re
import shutil
import sys
import textwrap
from argparse import Namespace
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from ..backends import ConfigError
from ..config.catalog import choices, summary_of_choice
from ..config.keys import Key, keys_of
from ..config.secrets import without_secrets
from ..config.settings import Settings
from .arguments import COMMANDS, LISTS, as_typed
from .terminal import printable

Section = tuple[str, dict[str, str]]  # a title, and the help of each name

_LONGEST_VALUE = 40
_WIDEST_NAMES = 32


def main(args: Namespace) -> int:
    if args.group and "=" in args.group:
        args.group, args.overrides = "keys", [args.group, *args.overrides]
    names = [name for name, group in LISTS.items() if args.group in (None, name) or args.group == group]
    if not names:
        raise ConfigError(f"there is no list of {args.group!r}; choose from {', '.join(LISTS)}")
    sections: list[Section] = []
    for name in names:
        if group := LISTS[name]:
            helps = {choice: summary_of_choice(path) for choice, path in choices(group, args.config_dir).items()}
            sections.append((f"{name} ({group}=NAME)", helps))
        else:
            sections += _key_sections(args)
    print("\n\n".join(map(_format, sections)))
    return 0


def _key_sections(args: Namespace) -> Iterator[Section]:
    """The keys that every command has, then those that each adds or gives another default."""
    schemas: dict[str, Any] = {}
    for name, command in COMMANDS.items():
        with suppress(ImportError):  # its extra is not installed
            schemas |= {name: command.schema} if command.settings else {}
    for word in args.overrides:
        if not any(_applies(word, schema) for schema in schemas.values()):
            raise ConfigError(f"no command has the key {word.partition('=')[0]}")
    common = _keys(Settings, args)
    yield "keys, with their defaults", common
    for name, schema in schemas.items():
        yield f"keys of {name}", {key: text for key, text in _keys(schema, args).items() if key not in common}


def _keys(schema: Any, args: Namespace) -> dict[str, str]:
    """Those of the groups' choices too, as the overrides make them."""
    from ..config.compose import compose
    from ..config.overrides import split

    overrides = [word for word in args.overrides if _applies(word, schema)]
    chosen = schema.groups | {key: value for key, value in map(split, overrides) if key in schema.groups}
    keys = keys_of(schema, without_secrets(compose(schema, overrides, args.config_dir, None, {})))
    return {_spelled(key, chosen): key.help for key in keys if not key.has_keys or key.name in schema.groups}


def _applies(override: str, schema: Any) -> bool:
    return re.split("[.=]", override.lstrip("+"))[0] in schema.__dataclass_fields__


def _spelled(key: Key, chosen: dict[str, str]) -> str:
    value = as_typed(chosen.get(key.name, key.value))
    return f"{key.name}={textwrap.shorten(value, _LONGEST_VALUE, placeholder='...') if ' ' in value else value}"


def _format(section: Section) -> str:
    """A pipe gets each entry on one line, for grep."""
    title, helps = section
    column = min(max(map(len, helps), default=0), _WIDEST_NAMES)
    lines = [printable(f"  {name:{column}}  {text}".rstrip()) for name, text in helps.items()]
    if sys.stdout.isatty():
        width = max(shutil.get_terminal_size().columns, 2 * column)
        lines = [textwrap.fill(line, width, subsequent_indent=" " * (column + 4)) for line in lines]
    return "\n".join([f"{title}:", *lines])
