"""Keeps one live object per backend config, so that a model is loaded once however many roles and runs use it."""

from collections.abc import Iterable
from dataclasses import fields, is_dataclass, replace
from typing import TypeVar, cast

from ..backends import Backend, Checkpoint, Ensemble, Judge, aclose, parts_of
from .settings import Settings

B = TypeVar("B")


class BackendCache:
    def __init__(self) -> None:
        self.backends: list[object] = []

    def share(self, settings: Settings) -> Settings:
        """`settings`, with each backend replaced by an equal one that is already here."""
        generators = [self._one(generator) for generator in (settings.generator, *settings.escalate)]
        evaluator = settings.evaluator and self._same_model(settings.evaluator, generators)
        prm = settings.prm
        if isinstance(prm, Judge) and prm.backend:
            prm = replace(prm, backend=self._same_model(prm.backend, [evaluator, *generators]))
        generator, *escalate = generators
        return replace(settings, generator=generator, evaluator=evaluator, prm=self._one(prm), escalate=escalate)

    async def aclose(self, keep: Iterable[object] = ()) -> None:
        """Close and forget every backend but those in `keep`."""
        kept = {id(backend) for backend in keep}
        closing = [backend for backend in self.backends if id(backend) not in kept]
        self.backends = [backend for backend in self.backends if id(backend) in kept]
        for backend in closing:
            await aclose(backend)

    def _one(self, backend: B) -> B:
        if isinstance(backend, Ensemble):
            return cast(B, Ensemble(tuple(map(self._one, backend.members))))
        if backend not in self.backends:
            self.backends.append(backend)
        return cast(B, self.backends[self.backends.index(backend)])

    def _same_model(self, backend: Backend, others: Iterable[Backend | None]) -> Backend:
        for other in filter(None, others):
            if _adds_nothing(backend, other):
                return other
        return self._one(backend)


def backends_of(settings: Settings) -> list[object]:
    roles = [settings.generator, settings.evaluator, settings.prm, *settings.escalate]
    return [part for backend in roles for part in parts_of(backend)]


def _adds_nothing(backend: object, other: object) -> bool:
    """It names the same local model as `other`, and leaves every setting in which they differ at its default."""
    if type(backend) is not type(other) or not isinstance(backend, Checkpoint) or not is_dataclass(backend):
        return False
    ours, theirs = vars(backend), vars(other)
    differing = [field for field in fields(backend) if ours[field.name] != theirs[field.name]]
    return all(field.name not in ("model", "revision") and ours[field.name] == field.default for field in differing)
