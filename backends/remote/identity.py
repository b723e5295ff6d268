"""Tells which model is behind an address and a name, leaving out whatever changes at each start or request."""

import json
import re
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Any

from .reply import Event

Get = Callable[[str], Awaitable[Event | None]]
"""The JSON object at a path of the server, if there is one."""

_SNAPSHOT = re.compile(r"20\d\d-?\d\d-?\d\d")
_BUILD = re.compile(r"fp_ollama|b\d+-\w+")  # fingerprints of the server, whatever its model
_LISTED = ("root", "parent", "digest", "canonical_slug", "quantization")
_WINDOWS = ("n_ctx", "max_model_len")  # settings of the server, not of the model


async def listed_identity(model: str, listing: Sequence[Event], engine: str, get: Get) -> str | None:
    """From what a server says of its models, which costs nothing."""
    entry = next((entry for entry in listing if entry.get("id") == model), {})
    if engine == "llamacpp":  # it answers to any name
        entry = entry or (listing[0] if len(listing) == 1 else {})
        facts = {**(entry.get("meta") or {}), "path": (await get("../props") or {}).get("model_path")}
    elif engine == "sglang":  # its `root` only repeats the name
        about = await get("../get_model_info") or {}
        facts = {name: about.get(name) for name in ("model_path", "weight_version")}
    elif engine == "ollama":
        tags = (await get("../api/tags") or {}).get("models") or ()
        facts = {"digest": [tag.get("digest") for tag in tags if tag.get("name") in (model, f"{model}:latest")]}
    else:
        facts = {name: entry.get(name) for name in _LISTED}
    return _spelled({name: value for name, value in facts.items() if name not in _WINDOWS})


def replied_identity(model: str, reply: Event, is_provider: bool) -> str | None:
    """From a reply. A provider's names, and dated ones, are releases: their fingerprints vary with the machine."""
    named, fingerprint = reply.get("model"), reply.get("system_fingerprint")
    if is_provider or _SNAPSHOT.search(str(named)):
        return _spelled({"model": named or model})
    is_telling = not _BUILD.fullmatch(str(fingerprint))
    return _spelled({"model": named != model and named, "fingerprint": is_telling and fingerprint})


def _spelled(facts: Mapping[str, Any]) -> str | None:
    known = {name: value for name, value in facts.items() if value}
    return json.dumps(known, sort_keys=True) if known else None
