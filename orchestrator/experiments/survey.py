"""The last step before a command runs: which models its backends' names stand for today."""

import logging
from collections.abc import Iterable, Sequence
from contextlib import closing, nullcontext
from dataclasses import replace
from pathlib import Path

from ..store import Store, Survey
from ..store.marks import marked_parts
from .folder import MANIFEST, RunFolder
from .job import Job
from .placement import is_finished

log = logging.getLogger("orchestrator")


def surveyed(jobs: Sequence[Job]) -> list[Job]:
    """`jobs`, with each server asked once. One that has a new model gets new keys, and by default a new folder."""
    if not any(marked_parts(backend for job in jobs for backend in job.provenance.backends)):
        return list(jobs)
    settings = jobs[0].settings
    begun = [RunFolder(job.folder) for job in jobs if (job.folder / MANIFEST).exists()]
    resumed = begun if len(begun) == len(jobs) else [folder for folder in begun if not is_finished(folder)]
    with closing(Store(settings.store)) if settings.store else nullcontext() as store:
        survey = Survey(store, settings.reuse, _marks(begun), _marks(resumed))
        found = [replace(job, provenance=job.provenance.surveyed(survey)) for job in jobs]
    for planned, job in zip(jobs, found, strict=True):
        _explain_move(planned.folder, job)
    return found


def _explain_move(earlier: Path, job: Job) -> None:
    is_passed_over = (earlier / MANIFEST).exists() and not job.folder.exists()
    if is_passed_over and (changed := job.differs_from(RunFolder(earlier).manifest)):
        log.warning("%s holds a run with %s, so this one starts afresh in %s", earlier, changed, job.folder)


def _marks(folders: Iterable[RunFolder]) -> dict[str, str]:
    return {key: text for folder in folders for key, text in folder.manifest.get("marks", {}).items()}
