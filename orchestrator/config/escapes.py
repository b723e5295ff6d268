r"""Refuses texts in which a backslash was taken for an escape: in double quotes, "\boxed" begins with a backspace."""

import re
from collections.abc import Mapping
from typing import Any

from ..backends import ConfigError

ADVICE = "in YAML write LaTeX in single quotes, or double each backslash"

_ESCAPES = dict(zip("\0\a\b\t\n\v\f\r\x1b\x85\u2028\u2029", "0abtnvfreNLP", strict=True))
_CONTROL = r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u2028\u2029]|\r(?!\n)"
# Tabs and newlines are often meant, so they count only where the rest of a LaTeX command follows.
_COMMANDS = (
    r"\t(?:ext[a-z]*|imes|heta|frac|ilde|riangle[a-z]*|binom|herefore)",
    r"(?<![\n\t])\t(?:op?|anh?|au|ag)",
    r"\n(?:eq|abla|ot|otin|ewline|ewcommand|mid|leq?|geq?|exists|onumber|oindent|parallel|subseteq)",
    r"(?<=[ $])\n(?:u|e|i|eg)(?![.)])",
    r"\n(?:u|e|i|eg)(?=[^$\n]*\$(?!\d)(?:[^$\n]*\$[^$\n]*\$)*[^$\n]*$)",  # before the $ that closes a formula
)
_MANGLED = re.compile(rf"{_CONTROL}|(?:{'|'.join(_COMMANDS)})(?![a-zA-Z])", re.MULTILINE)
_SURROGATE = re.compile(r"[\ud800-\udfff]")
_NOT_PROSE = ("stop", "extra")
_PATHS = ("path", "requests", "output", "store", "model", "examples")


def refuse_mangled_texts(node: Any, key: str = "") -> None:
    """Stop strings and a provider's own fields may hold any character, and a file's name any bytes."""
    name = key.rpartition(".")[2]
    if isinstance(node, Mapping) and name not in _NOT_PROSE:
        for inner, value in node.items():
            refuse_mangled_texts(value, f"{key}.{inner}".lstrip("."))
    elif isinstance(node, list | tuple):
        for item in node:
            refuse_mangled_texts(item, key)
    elif isinstance(node, str):
        if _SURROGATE.search(node) and name not in _PATHS:
            raise ConfigError(f"{key} is not valid UTF-8 text")
        if name not in _NOT_PROSE and (found := _MANGLED.search(node)):
            character, rest = found[0][0], re.split("[^a-zA-Z]", node[found.start() + 1 :], maxsplit=1)[0]
            meant = f", where \\{_ESCAPES[character]}{rest} was probably meant" if character in _ESCAPES else ""
            raise ConfigError(f"{key} holds the control character U+{ord(character):04X}{meant}; {ADVICE}")
