"""The keys of a settings class at every depth: for listing them, and for guessing which one was meant."""

import ast
import inspect
import re
import textwrap
from collections.abc import Iterator, Mapping
from dataclasses import MISSING, dataclass, fields, is_dataclass
from difflib import get_close_matches
from functools import cache
from typing import Any

from .catalog import choices, class_of_choice
from .objects import TARGET, locate
from .overrides import annotation_of

_MOST_SUGGESTIONS = 3


@dataclass(frozen=True)
class Key:
    name: str  # dotted
    owner: Any  # the class that has it as a field
    value: Any  # what the config sets, or else its default; MISSING if it has none that may be shown
    has_keys: bool  # it stands for other keys, as `sampling` does

    @property
    def field(self) -> str:
        return self.name.rpartition(".")[2]

    @property
    def help(self) -> str:
        """The comment at the end of its field's line, in its class or the nearest base that has one."""
        comments = (_comments(cls).get(self.field) for cls in getattr(self.owner, "__mro__", ()))
        return next(filter(None, comments), "")


def keys_of(owner: Any, node: Mapping[str, Any], prefix: str = "") -> Iterator[Key]:
    """`node` is the composed config, which says what class each group has chosen."""
    for name, default in _defaults(owner).items():
        value = node.get(name, default)
        inner = _class_at(owner, name, value)
        yield Key(prefix + name, owner, value, inner is not None)
        if inner is not None:
            yield from keys_of(inner, value if isinstance(value, Mapping) else {}, f"{prefix}{name}.")


def suggestion(unknown: str, keys: list[Key]) -> str:
    """The same name elsewhere in the config or in another choice of a group; else a like one, its neighbours first."""
    parent, _, name = unknown.rpartition(".")
    groups = [key.name for key in keys if key.field in getattr(key.owner, "groups", ())]
    neighbours = [key for key in keys if key.name.rpartition(".")[0] == parent]
    found = (
        _in_other_choices(name, [group for group in groups if group == parent])
        or [key.name for key in keys if name in (key.field, key.name.replace(".", "_"))]
        or _in_other_choices(name, [] if parent else groups)[:1]
        or _alike(name, neighbours)
        or _alike(name, keys)
    )
    if found:
        return f"did you mean {' or '.join(found[:_MOST_SUGGESTIONS])}?"
    return f"the keys are {', '.join(key.field for key in neighbours) or 'none'}"


def _in_other_choices(name: str, groups: list[str]) -> list[str]:
    having = {g: [c for c, path in choices(g).items() if name in _defaults(class_of_choice(path))] for g in groups}
    return [f"{group}.{name}, with {group}={' or '.join(names)}" for group, names in having.items() if names]


def _alike(name: str, keys: list[Key]) -> list[str]:
    """Those that are spelled most like it, or else begin with it."""
    closest = get_close_matches(name.lower().replace("-", "_"), [key.field for key in keys], 1, cutoff=0.75)
    begun = [key.name for key in keys if len(name) > 2 and key.field.startswith(name)]
    return [key.name for key in keys if key.field in closest] or begun


def _defaults(owner: Any) -> dict[str, Any]:
    if owner is None:
        return {}
    if is_dataclass(owner):
        return {field.name: field.default if field.repr else MISSING for field in fields(owner) if field.init}
    parameters = inspect.signature(owner).parameters.values()
    named = (p for p in parameters if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL))
    return {p.name: MISSING if p.default is p.empty else p.default for p in named}


def _class_at(owner: Any, name: str, value: Any) -> Any:
    if isinstance(value, Mapping) and TARGET in value:
        return locate(value[TARGET])
    annotation = annotation_of(owner, name)
    return annotation if is_dataclass(annotation) and name not in getattr(owner, "groups", ()) else None


@cache
def _comments(cls: type) -> dict[str, str]:
    try:
        source = textwrap.dedent(inspect.getsource(cls))
    except (OSError, TypeError):
        return {}
    lines, comments = source.splitlines(), {}
    for statement in getattr(ast.parse(source).body[0], "body", ()):
        if isinstance(statement, ast.AnnAssign):
            own = "\n".join(lines[statement.lineno - 1 : statement.end_lineno])
            found = re.findall(r"  # (?!type:|noqa)(.*)", own)
            comments[ast.unparse(statement.target)] = found[0] if found else ""
    return comments
