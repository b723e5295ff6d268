"""The keys of format 1, which held each class's module path and each strategy's source.

A key is a hash, so it cannot be rewritten. An entry is looked for under its format 1 key too; `format1.json` has the
paths and sources that this takes.
"""

import json
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

from ..config.identity import COMMAND_KEYS, OPERATING_KEYS, digest, is_our_backend, is_unset
from ..config.objects import OURS, TARGET

_KEPT_WHEN_EMPTY = {"extra", "omit", "engine_args", "vllm"}
_KEPT_WHEN_UNSET = {"evaluator", "prm", "deadline", "escalate"}  # at the top level


def format1_identity(node: Any) -> Any:
    if isinstance(node, list):
        return [format1_identity(item) for item in node]
    if not isinstance(node, dict) or TARGET not in node:
        return node
    target = node[TARGET]
    if target.startswith(OURS):
        ignored = OPERATING_KEYS if is_our_backend(target) else ()
        kept = {key for key, value in node.items() if key in _KEPT_WHEN_EMPTY or not is_unset(value)}
        node = {key: node[key] for key in kept if key not in ignored}
        node[TARGET] = _as_released()["paths"].get(target.rpartition(".")[2], target)
    return {key: format1_identity(value) for key, value in node.items() if value is not None}


def format1_scope(config: Mapping[str, Any], revisions: Mapping[str, Any], code: str | int | None) -> str:
    """`code` is the source of a user's strategy, or the version of one of ours."""
    kept = {key for key, value in config.items() if key in _KEPT_WHEN_UNSET or not is_unset(value)}
    rules = {key: format1_identity(config[key]) for key in kept - COMMAND_KEYS}
    source = _as_released()["sources"].get(rules["strategy"][TARGET]) if code == 1 else code
    return digest([rules, revisions, source])


@cache
def _as_released() -> Any:
    return json.loads(Path(__file__).with_suffix(".json").read_bytes())
