"""Finds the secrets in a described config, so that they are neither saved nor part of any identity.

A setting that is taken for a secret drops out of the store's keys, so the tests here are no wider than they must be.
"""

import os
import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any

from .objects import OURS, TARGET

_SECRET = re.compile(
    r"(^|_)(headers?|cookies?|auth|authori[sz]ation|credentials?|bearer|jwt|pass(word|wd|phrase)|pwd|secrets?)$"
    r"|(api|access|auth|secret|private|session|bearer|refresh|subscription|hf|hub)_?(key|token)s?(_id)?$"
)
_LIKELY_SECRET = re.compile(r"(^|_)(key|token|signature)$")
_OF_THE_VOCABULARY = re.compile(
    r"(^|_)(bos|eos|eot|pad|unk|sep|cls|mask|stop|start|end|step|special|think|thinking|image)_token$"
)
_CREDENTIAL = re.compile(
    r"(Bearer|Basic) [\w.~+/=-]{12,}|(sk-|hf_|gsk_|xai-|AIza|AKIA|ghp_|eyJ)[\w.-]{16,}"
    r"|\w+://[^\s/@]*:[^\s/@]+@\S+|\w+://\S+[?&][\w-]*(key|token|secret|password|sig|signature)=\S+"
)
_SHORTEST = 8  # characters; a shorter value would be found where it is no secret


def without_secrets(node: Any) -> Any:
    """`node`, at any depth without the entries that hold a secret."""
    if isinstance(node, list | tuple):
        return [without_secrets(item) for item in node if not _is_credential(item)]
    if not isinstance(node, Mapping) or _is_schema(node):
        return node
    return {name: without_secrets(value) for name, value in node.items() if not _is_secret(node, name)}


def scrub(text: str, node: Any) -> str:
    """`text`, such as a server's error, without the secrets of `node` that it quotes."""
    for secret in sorted(set(_texts(node)) - set(_texts(without_secrets(node))), key=len, reverse=True):
        text = re.sub(rf"(?<![^\W_]){re.escape(secret)}(?![^\W_])", "[secret]", text)
    return text


def _is_secret(node: Mapping[Any, Any], name: Any) -> bool:
    """Our own classes have no secret but `headers`. Of a user's, a field such as `sort_key` is none either."""
    value, target, words = node[name], str(node.get(TARGET, "")), _words(str(name))
    if target.startswith(OURS):
        return bool(name == "headers")
    if _SECRET.search(words):
        return not isinstance(value, bool)
    is_likely = not target and _LIKELY_SECRET.search(words) and not _OF_THE_VOCABULARY.search(words)
    return bool(is_likely and isinstance(value, str)) or _is_credential(value)


def _is_credential(value: Any) -> bool:
    """By its form, or because a variable with a secret's name holds it."""
    if not isinstance(value, str) or len(value) < _SHORTEST:
        return False
    variables = (_words(name) for name, held in os.environ.items() if held == value)
    return bool(_CREDENTIAL.fullmatch(value)) or any(_SECRET.search(v) or _LIKELY_SECRET.search(v) for v in variables)


def _is_schema(node: Mapping[Any, Any]) -> bool:
    """A JSON schema, whose properties may have any name."""
    return node.get("type") == "object" and "properties" in node


@lru_cache(maxsize=1024)
def _words(name: str) -> str:
    """`X-Api-Key` and `xApiKey` are both `x_api_key`."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", "_", name).lower()


def _texts(node: Any) -> Iterator[str]:
    if isinstance(node, Mapping | list | tuple):
        for item in node.values() if isinstance(node, Mapping) else node:
            yield from _texts(item)
    elif node and isinstance(node, str):
        yield node
