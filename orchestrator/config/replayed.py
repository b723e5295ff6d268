"""The default dataset of a replay."""

from typing import Any

from ..backends import Replay
from .objects import OURS, TARGET, describe


def take_problems_from_replay(tree: dict[str, Any]) -> None:
    """A recording holds its own problems, so it takes the place of the demo's."""
    generator, dataset = tree.get("generator", {}), tree.get("dataset", {})
    if isinstance(generator, Replay):
        generator = describe(generator)
    is_demo = _is_ours(dataset, "Demo") and not (dataset.get("path") or dataset.get("hub"))
    if is_demo and _is_ours(generator, "Replay"):
        dataset |= {TARGET: f"{OURS}datasets.Dataset", "path": generator.get("requests") or generator.get("path")}


def _is_ours(node: Any, name: str) -> bool:
    target = str(node.get(TARGET)) if isinstance(node, dict) else ""
    return target.startswith(OURS) and target.endswith(f".{name}")
