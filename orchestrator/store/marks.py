"""What a backend's name stands for today, where its config cannot say: the model that a server has behind that name,
or the precision that `dtype=auto` picks on this machine. Each is found out once a command, and is part of every key.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any
from uuid import uuid4

from .. import runtime
from ..backends import OrchestratorError, aclose, name_of, one_line, parts_of
from ..config.identity import digest, identity
from ..config.objects import describe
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
        self._found: dict[str, Mark] = {}

    def marks(self, backends: Iterable[object]) -> dict[str, Mark]:
        parts = dict(marked_parts(backends))
        for key, part in parts.items():
            if key not in self._found:
                self._found[key] = self._find(key, part)
        return {key: self._found[key] for key in parts}

    def _find(self, key: str, part: Any) -> Mark:
        first, last = self.store.marks_seen(key).result() if self.store else (None, None)
        name, before, fault = name_of(part), self.recorded.get(key, last), None
        if not hasattr(part, "served_identity"):
            name, text = f"{name} (precision)", part.precision
        elif self.reuse and before:
            text = before
        else:
            try:
                text = runtime.run(_ask(part))
            except OrchestratorError as error:
                text, fault = _told(before), one_line(error)
        text = text or self._unknown(key)
        if self.store and not fault:
            self.store.note_mark(key, text).result()
        return Mark(name, text, first is None or _told(first) == _told(text), fault)

    def _unknown(self, key: str) -> str:
        """A command that resumes a run is the one that began it."""
        resumed = self.resumed.get(key, "")
        return resumed if is_unknown(resumed) else _UNKNOWN + uuid4().hex


def marked_parts(backends: Iterable[object]) -> Iterator[tuple[str, Any]]:
    """Each part of `backends` that has a mark, with the key of its config."""
    for part in (part for backend in backends for part in parts_of(backend)):
        picks_precision = getattr(part, "dtype", None) == "auto" and hasattr(type(part), "precision")
        if picks_precision or hasattr(part, "served_identity"):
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
