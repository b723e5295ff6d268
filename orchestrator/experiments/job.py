"""One run, planned: its settings, problems, identity and folder. Planning loads no model and writes nothing."""

import json
import platform
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, fields
from functools import cached_property
from importlib.metadata import PackageNotFoundError, version
from operator import attrgetter
from pathlib import Path
from typing import Any, cast

from .. import config
from ..backends import Capability, ConfigError
from ..config.compose import compose
from ..config.identity import difference, digest, run_identity
from ..config.sharing import BackendCache
from ..core import Orchestrator
from ..datasets import Dataset, Example
from ..search.roles import Roles
from ..store.keys import Provenance
from ..store.marks import is_unknown
from .ceiling import require_prices
from .folder import FORMAT, RunFolder
from .placement import is_finished, place
from .settings import RunSettings, answer_for
from .trackers import check_trackers

_PACKAGES = ("reasoning-orchestrator", "math-verify", "sympy", "torch", "transformers", "vllm", "openai", "litellm")
_SHARED = attrgetter("store", "executor", "cap", "reuse")


@dataclass(frozen=True)
class Job:
    settings: RunSettings
    tree: dict[str, Any]  # from which another process can build the settings
    is_swept: bool
    provenance: Provenance
    tiers: Sequence[Roles]

    @property
    def examples(self) -> Sequence[Example]:
        return self.settings.dataset.examples

    @cached_property
    def manifest(self) -> dict[str, Any]:
        needs = self.settings.strategy.needs
        stated = {field.name: getattr(needs, field.name) for field in fields(needs)}
        return {
            "format": FORMAT,
            "identity": digest([run_identity(self.provenance.config), self.provenance.revisions, self._dataset_digest]),
            "dataset": self.settings.dataset.label,
            "dataset_digest": self._dataset_digest,
            "planned": len(self.examples),
            "config": self.provenance.config,
            "needs": {key: v if isinstance(v, bool) else sorted(c.name for c in v) for key, v in stated.items()},
            "revisions": self.provenance.revisions_and_marks,
            "marks": {key: mark.text for key, mark in self.provenance.marks.items()},
            "versions": _versions(),
        }

    @cached_property
    def name(self) -> str:
        """The same however a sweep is written, so a sweep can be extended."""
        strategy = type(self.settings.strategy).__module__.rpartition(".")[2]
        dataset = re.sub(r"[^\w.]+", "_", self.settings.dataset.label)[:40]
        return f"{dataset}-{strategy}-k{self.settings.k}-{self.manifest['identity'][:8]}"

    @cached_property
    def folder(self) -> Path:
        output = Path(self.settings.output or "runs").expanduser()
        if self.settings.output and not self.is_swept:
            return output
        return place(output / self.name, self._is_in)

    def differs_from(self, manifest: Mapping[str, Any]) -> str | None:
        """How the run that wrote `manifest` is another run; None if it is this one.

        Marks count where both have them: a dry run has none, nor has a folder of the first release.
        """
        ours = json.loads(json.dumps(self.manifest))
        if changed := difference(run_identity(manifest["config"]), run_identity(ours["config"])):
            return changed
        if manifest["dataset_digest"] != ours["dataset_digest"]:
            return "other problems (the dataset has changed)"
        then, now = manifest["revisions"], ours["revisions"]
        changed = difference(now | then, then | now)
        return changed and f"another version of {changed}"

    def _is_in(self, folder: RunFolder) -> bool:
        """A finished run of a model that nothing identifies is another command's, unless the user asks for it."""
        if self.differs_from(folder.manifest):
            return False
        unknown = set(filter(is_unknown, folder.manifest.get("marks", {}).values()))
        is_this_commands = unknown <= set(self.manifest["marks"].values())
        return bool(is_this_commands or self.settings.output or self.settings.reuse or not is_finished(folder))

    @cached_property
    def _dataset_digest(self) -> str:
        return digest([(example.id, example.question, example.gold, *example.messages) for example in self.examples])


def plan(
    overrides: Sequence[str] = (),
    config_dir: config.Folder = None,
    config_name: str | None = None,
    *,
    sweep: bool = False,
    values: Mapping[str, Any] | None = None,
) -> list[Job]:
    """Every job, checked, so that a sweep's last one cannot fail on a typing mistake hours in."""
    backends, datasets, jobs = BackendCache(), list[Dataset](), dict[Path, Job]()
    for chosen in config.expand_sweep(overrides) if sweep else [overrides]:
        tree = compose(RunSettings, chosen, config_dir, config_name, values or {})
        settings = config.build(RunSettings, tree)
        datasets.append(settings.dataset)
        dataset = datasets[datasets.index(settings.dataset)]  # an equal one has been read already
        tree["answer"] = answer_for(dataset, tree["answer"])
        settings = cast(RunSettings, backends.share(config.build(RunSettings, tree | {"dataset": dataset})))
        tiers = Orchestrator.from_settings(settings).check()
        settings.dataset.check_golds(settings.answer)
        check_trackers(settings.report_to)
        if settings.cap.cost:
            require_prices(tiers)
        job = Job(settings, tree, sweep, Provenance(settings, tree), tiers)
        jobs.setdefault(job.folder, job)
    if len({_SHARED(job.settings) for job in jobs.values()}) > 1:
        raise ConfigError("the jobs of a sweep share one store, executor, cap and reuse")
    return _most_detail_first(list(jobs.values()))


def _most_detail_first(jobs: list[Job]) -> list[Job]:
    """Chains drawn with top log-probs serve the strategies that need none, but not the other way round."""
    generators = [job.provenance.keys.generators[0] for job in jobs]

    def turn(job: Job) -> tuple[int, bool]:
        needs_statistics = set(job.settings.strategy.needs.generator) - {Capability.LOGPROBS}
        return generators.index(job.provenance.keys.generators[0]), not needs_statistics

    return sorted(jobs, key=turn)


def _versions() -> dict[str, str]:
    found = {"python": platform.python_version()}
    for package in _PACKAGES:
        with suppress(PackageNotFoundError):
            found[package] = version(package)
    return found
