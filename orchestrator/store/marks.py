"""What a backend's name stands for today, where its config cannot say.

A mark is the model that a server has behind that name; or of a local model, the precision that `dtype=auto` picks here,
the date that its template prints, or an adapter's base. Each is found once a command, and is part of every key.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any
from uuid import uuid4

from .. import runtime
from ..backends import Checkpoint, OrchestratorError, aclose, name_of, one_line, parts_of
from ..backends.checkpoint import base_of
from ..config.identity import digest, identity
from ..config.objects import describe
from ..config.revisions import model_revision
from ..config.secrets import without_secrets
from .database import Store

_UNKNOWN = "unknown:"


@dataclass(frozen=True)
class Mark:
    name: str  # under which a run's `revisions` show it
    text: str  # where nothing can tell, it names the command instead, so that no other finds its entries
    is_first: bool  # the first that the store saw, to which format 1's entries are taken to belong
    fault: str | None = None  # why the server could not be asked

    @property
    def revision(self) -> str | None:
        return _told(self.text)

    @property
    def is_assumed(self) -> bool:
        """It is the model last seen at that server. What is stored may be used, but nothing added to it."""
        return bool(self.fault and self.revision)


class Survey:
    """Finds one command's marks.

    `recorded` holds those of its runs' folders, and `resumed` those of the unfinished ones. With `reuse`, a server is
    taken to have the model that it had before, and is not asked.
    """

    def __init__(
        self,
        store: Store | None,
        reuse: bool = False,
        recorded: Mapping[str, str] | None = None,
        resumed: Mapping[str, str] | None = None,
    ) -> None:
        self.store, self.reuse, self.resumed = store, reuse, resumed or {}
        self.recorded = {**(recorded or {}), **self.resumed}
        self._found: dict[str, dict[str, Mark]] = {}

    def marks(self, backends: Iterable[object]) -> dict[str, Mark]:
        """Each one's key begins with that of its backend."""
        parts = dict(marked_parts(backends))
        for key, part in parts.items():
            if key not in self._found:
                self._found[key] = (
                    self._of_local(key, part) if isinstance(part, Checkpoint) else {key: self._of_served(key, part)}
                )
        return {name: mark for key in parts for name, mark in self._found[key].items()}

    def _of_local(self, key: str, model: Checkpoint) -> dict[str, Mark]:
        base = base_of(model.source, model.revision)
        facts = {
            "precision": model.dtype == "auto" and getattr(model, "precision", None),
            "prompt date": getattr(model, "prompt_date", None),
            "base": base[0] != model.source and model_revision(*base),
        }
        return {
            f"{key} {fact}": self._noted(f"{key} {fact}", f"{model.model} ({fact})", text)
            for fact, text in facts.items()
            if text
        }

    def _of_served(self, key: str, backend: Any) -> Mark:
        before, fault = self.recorded.get(key) or self._seen(key)[1], None
        try:
            text = before if self.reuse and before else runtime.run(_ask(backend))
        except OrchestratorError as error:
            text, fault = _told(before), one_line(error)
        return self._noted(key, name_of(backend), text or self._unknown(key), fault)

    def _noted(self, key: str, name: str, text: str, fault: str | None = None) -> Mark:
        if self.store and not fault:
            self.store.note_mark(key, text).result()
        first = self._seen(key)[0]
        return Mark(name, text, first is None or _told(first) == _told(text), fault)

    def _seen(self, key: str) -> tuple[str | None, str | None]:
        return self.store.marks_seen(key).result() if self.store else (None, None)

    def _unknown(self, key: str) -> str:
        """A command that resumes a run is the one that began it."""
        resumed = self.resumed.get(key, "")
        return resumed if is_unknown(resumed) else _UNKNOWN + uuid4().hex


def marked_parts(backends: Iterable[object]) -> Iterator[tuple[str, Any]]:
    """Each part of `backends` that may have marks, with the key of its config."""
    for part in (part for backend in backends for part in parts_of(backend)):
        if isinstance(part, Checkpoint) or hasattr(part, "served_identity"):
            yield digest([identity(without_secrets(describe(part))), name_of(part)]), part


def is_unknown(text: str) -> bool:
    return text.startswith(_UNKNOWN)


async def _ask(backend: Any) -> str | None:
    """Its connection is closed again, since the work may be done by other processes, or be done already."""
    try:
        answer: str | None = await backend.served_identity()
        return answer
    finally:
        await aclose(backend)


def _told(text: str | None) -> str | None:
    return None if text is None or is_unknown(text) else text
