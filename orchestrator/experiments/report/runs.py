"""A run, and those of its settings that had any effect."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any

from ...backends import InputError, one_line
from ...config.identity import digest, run_identity
from ...config.objects import TARGET
from ..folder import MANIFEST, Row, RunFolder
from .labels import RANDOMNESS, Config
from .results import Results


@dataclass(eq=False)
class Run:
    folder: RunFolder
    name: str  # of its folder, within the one the user gave
    dataset: str
    digest: str  # of its problems
    planned: int
    generator: Config
    method: Config  # every other setting that mattered, but for k and the seed
    k: int | None  # None where the strategy does not sample
    seed: int | None  # of a replay, it only shuffles the recorded chains
    results: Results
    status: str = ""  # why it is not compared

    @property
    def is_finished(self) -> bool:
        return len(self.results.ids) >= self.planned

    @property
    def needs(self) -> Config:
        """Of its strategy."""
        return dict(self.folder.manifest["needs"])

    @property
    def is_replay(self) -> bool:
        return _is_replay(self.generator)

    @property
    def num_failed(self) -> int:
        return int(self.results.problems["failed"].sum())

    def rows(self, part: slice = slice(None)) -> Iterator[Row]:
        """Read again, in the order of `results`. A run rewrites its file as it ends, which moves them."""
        lines = self.folder.lines(self.results.problems["offset"][part])
        for id, line in zip_longest(self.results.ids[part], lines, fillvalue=""):
            try:
                row = json.loads(line)
            except ValueError:
                row = None
            if not isinstance(row, dict) or row.get("id") != id:
                raise InputError(f"{self.folder.path} changed while it was being read; make the report again")
            yield row


def read_runs(folders: Mapping[str, RunFolder]) -> list[Run]:
    changed = _changed_models(list(folders.values()))
    return [_read(name, folder, changed) for name, folder in folders.items()]


def revisions(folder: RunFolder) -> dict[str, str]:
    """A short mark of what each model or replay file held at the time, where that is known."""
    known = {name: revision for name, revision in folder.manifest.get("revisions", {}).items() if revision}
    return {
        name: (mark if isinstance(mark, str) and mark.isalnum() else digest(mark))[:10] for name, mark in known.items()
    }


def _read(name: str, folder: RunFolder, changed: set[str]) -> Run:
    manifest, results = folder.manifest, Results.read(folder)
    try:
        commits = {model: commit for model, commit in revisions(folder).items() if model in changed}
        method = _with_commits(run_identity(_used(manifest["config"], manifest["needs"])), commits)
        about = manifest["dataset"], manifest["dataset_digest"], int(manifest["planned"])
        generator, k, seed = method.pop("generator"), method.pop("k", None), method.pop("seed", None)
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise InputError(f"{folder.path / MANIFEST} is damaged: {one_line(error)}") from error
    return Run(folder, name, *about, generator, method, k, seed, results)


def _used(config: Config, needs: Config) -> dict[str, Any]:
    """Without the settings that a strategy with these needs never reads."""
    prm = config.get("prm") or {}
    judges_by_evaluator = needs["prm"] and not (prm.get("model") or prm.get("backend") or "path" in prm)
    unused = {TARGET, "dataset"}
    if not (needs["evaluator"] or needs["proxy"] or judges_by_evaluator):
        unused.add("evaluator")
    if not needs["prm"]:
        unused.add("prm")
    if not config.get("escalate"):
        unused |= {"escalate", "escalate_below"}
    sampling = config["sampling"]
    if needs["greedy"]:
        unused |= {"k", "prune"} if _is_replay(config["generator"]) else {"k", "prune", "seed"}
        sampling = {key: value for key, value in sampling.items() if key not in RANDOMNESS}
    resolved = {**config, "sampling": sampling, "evaluator": config.get("evaluator") or config["generator"]}
    return {key: value for key, value in resolved.items() if key not in unused}


def _is_replay(generator: Config) -> bool:
    return all(member[TARGET].endswith("Replay") for member in generator.get("members") or [generator])


def _changed_models(folders: Sequence[RunFolder]) -> set[str]:
    """Names that stood for other weights in some of the runs."""
    commits = defaultdict(set)
    for folder in folders:
        for model, commit in revisions(folder).items():
            commits[model].add(commit)
    return {model for model, seen in commits.items() if len(seen) > 1}


def _with_commits(node: Any, commits: Mapping[str, str]) -> Any:
    if not isinstance(node, Mapping):
        return [_with_commits(item, commits) for item in node] if isinstance(node, list) else node
    model = str(node.get("model") or node.get("path"))
    names = {"version": model, "precision": f"{model} (precision)"}
    own = {key: commits[name] for key, name in names.items() if name in commits}
    return {key: _with_commits(value, commits) for key, value in node.items()} | own
