"""Reads a file of JSON objects: one a line, each read again when needed, or one list, kept in memory."""

import codecs
import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, BinaryIO

from pydantic_core import from_json

from ..errors import ConfigError, InputError

Row = dict[str, Any]


@dataclass(frozen=True, eq=False, slots=True)
class Line:
    path: Path
    place: str  # such as "pool.jsonl, line 7"
    offset: int = 0
    checksum: int = 0
    item: Row | None = None  # where the file is one list

    @property
    def row(self) -> Row:
        return _read(self) if self.item is None else self.item

    def fault(self, what: str) -> InputError:
        return InputError(f"{self.place}: {what}")


def lines(path: Path) -> Iterator[Line]:
    with _opened(path) as file:
        for number, line in enumerate(file, 1):
            if (start := line.removeprefix(codecs.BOM_UTF8).lstrip()).startswith(b"["):
                yield from _items(path, start + file.read())
            elif start:
                yield Line(path, f"{path}, line {number}", file.tell() - len(line), hash(line))


def first_row(path: Path) -> Row:
    """What tells a file's format. It is empty for a file that cannot be read, or is not JSON."""
    with suppress(ConfigError, InputError, StopIteration):
        return next(lines(path)).row
    return {}


def _items(path: Path, content: bytes) -> Iterator[Line]:
    for number, item in enumerate(_parse(content, str(path)), 1):
        place = f"{path}, item {number}"
        yield Line(path, place, item=_object(item, place))


@lru_cache(maxsize=1)
def _read(line: Line) -> Row:
    with _opened(line.path) as file:
        file.seek(line.offset)
        content = file.readline()
    if hash(content) != line.checksum:
        raise ConfigError(f"{line.path} changed while it was in use")
    return _object(_parse(content, line.place), line.place)


def _parse(content: bytes, place: str) -> Any:
    with suppress(ValueError):  # several times as fast, but it refuses the escape of a lone surrogate
        return from_json(content)
    try:
        return json.loads(content.decode("utf-8-sig"))
    except UnicodeDecodeError as error:
        raise InputError(f"{place}: not UTF-8; save the file as UTF-8") from error
    except (ValueError, RecursionError) as error:
        raise InputError(f"{place}: expected one JSON object per line, or one list of them: {error}") from error


def _object(value: object, place: str) -> Row:
    if not isinstance(value, dict):
        raise InputError(f'{place}: expected an object such as {{"question": "...", "completions": ["..."]}}')
    return value


@contextmanager
def _opened(path: Path) -> Iterator[BinaryIO]:
    try:
        with path.open("rb") as file:
            yield file
    except OSError as error:
        raise ConfigError(f"cannot read {path}: {error.strerror}") from error
