"""What makes two backends, or two runs, the same: every setting that can change a result, and no other.

Our classes count by their names alone, and settings that are unset count as absent. So neither moving a class nor
adding an option that defaults to None or to empty orphans what users have stored.
"""

import json
from collections.abc import Callable, Iterable, Mapping
from dataclasses import fields, is_dataclass
from hashlib import blake2b
from pathlib import Path
from typing import Any

from .objects import OURS, TARGET, describe
from .secrets import without_secrets

COMMAND_KEYS = frozenset({"output", "store", "executor", "cap", "concurrency", "save_every", "report_to", "reuse"})
"""Top-level keys that say only where, and how fast, the work is done."""
OPERATING_KEYS = frozenset(
    {"device", "devices", "batch_size", "batch_tokens", "cache_gb", "memory"}
    | {"api_key_env", "timeout", "stall_timeout", "retries", "backoff", "logprobs", "scores", "streaming"}
    | {"concurrency", "requests_per_minute", "tokens_per_minute", "input_price", "output_price"}
)
"""The same, of our own backends."""
_SECRET_ENDINGS = ("key", "token", "secret", "password", "headers", "auth", "credentials")


def digest(value: Any) -> str:
    return _hash(_spelled(value))


def digests(firsts: Iterable[str], *rest: Any) -> tuple[str, ...]:
    """`digest([first, *rest])` for each first. The rest, which is long, is spelled once."""
    tail = _spelled(rest).removeprefix("[")
    return tuple(_hash(f'["{first}", {tail}') for first in firsts)


def run_identity(config: Mapping[str, Any]) -> dict[str, Any]:
    """The settings of a run's recorded config that can change its results."""
    settings = without_secrets(config).items()
    return {key: identity(value) for key, value in settings if key not in COMMAND_KEYS and not is_unset(value)}


def identity(node: Any) -> Any:
    """The settings of one part of a recorded config that can change a result."""
    if isinstance(node, list):
        return [identity(item) for item in node]
    if not isinstance(node, dict):
        return node
    target = node.get(TARGET, "")
    if target.startswith(OURS):
        ignored = OPERATING_KEYS if is_our_backend(target) else ()
        node = {key: value for key, value in node.items() if key not in ignored and not is_unset(value)}
        node[TARGET] = target.rpartition(".")[2]
    return {key: identity(value) for key, value in node.items() if not (target and value is None)}


def is_our_backend(target: str) -> bool:
    return target.startswith(f"{OURS}backends.")


def is_unset(value: Any) -> bool:
    return value in (None, [], {})


def difference(then: Any, now: Any, key: str = "") -> str | None:
    """The first setting in which two identities differ, as in "k=6, not 16"."""
    if isinstance(then, Mapping) or isinstance(now, Mapping):
        old, new = (node if isinstance(node, Mapping) else {TARGET: node} for node in (then, now))
        found = (difference(old.get(name), new.get(name), f"{key}.{name}") for name in {**new, **old})
        return next(filter(None, found), None)
    return None if then == now else f"{key[1:].removesuffix('.' + TARGET)}={then!s:.60}, not {now!s:.60}"


def find_folder(path: Path, holds_this_run: Callable[[Path], bool]) -> Path:
    """`path`, a run's default folder `NAME-DIGEST`; or the one beside it that an earlier release gave the same run."""
    if path.exists():
        return path
    name = path.name.rpartition("-")[0]
    siblings = (other for other in sorted(path.parent.glob("*-*")) if other.name.rpartition("-")[0] == name)
    return next(filter(holds_this_run, siblings), path)


def recorded_config(value: Any, source: Any) -> Any:
    """`describe`, and for an object that is no dataclass also the arguments in `source`, its node of the config."""
    described = describe(value)
    if isinstance(value, list) and isinstance(source, list) and len(value) == len(source):
        return [recorded_config(item, node) for item, node in zip(value, source, strict=True)]
    if not isinstance(described, dict) or TARGET not in described:
        return described
    if is_dataclass(value):
        nodes = source if isinstance(source, dict) else {}
        parts = {key: recorded_config(getattr(value, key), nodes.get(key)) for key in described if key != TARGET}
    else:
        arguments = source if isinstance(source, dict) else _simple_attributes(value)
        parts = {key: describe(item) for key, item in arguments.items() if not key.lower().endswith(_SECRET_ENDINGS)}
    return {TARGET: described[TARGET]} | parts


def _simple_attributes(value: Any) -> dict[str, Any]:
    """What stands for an object's arguments, unless it declares an identity."""
    attributes = {} if hasattr(value, "identity") else getattr(value, "__dict__", {})
    return {key: item for key, item in attributes.items() if isinstance(item, str | int | float)}


def _spelled(value: Any) -> str:
    return json.dumps(value, sort_keys=True, default=_filled_fields)


def _hash(text: str) -> str:
    return blake2b(text.encode(), digest_size=16).hexdigest()


def _filled_fields(value: Any) -> Any:
    """Without those left empty, so that a field added to a request changes no key."""
    if not is_dataclass(value):
        return describe(value)
    pairs = [(field, getattr(value, field.name)) for field in fields(value) if field.compare]
    return {field.name: item for field, item in pairs if item or item != field.default}
