"""Where a dataset's rows come from: a file, a folder, or the hub."""

import codecs
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from ..backends import InputError, Name, options
from ..backends.replay import RecordedDataset, recorded_dataset
from ..backends.types import Strings
from .files import File
from .hub import hub_records
from .record import Record


@options
class Source:
    path: Name | None = None  # a file or folder, which wins over `hub`
    hub: Name | None = None  # a dataset's id there
    subset: Name | None = None  # of a hub dataset
    split: Name | None = None  # of a hub dataset; by default `test`, or its only one
    revision: Name | None = None  # of a hub dataset
    sheet: Name | None = None  # of a workbook
    encoding: Name | None = None  # of a text file that is not UTF-8 or UTF-16
    header: Strings = ()  # names for the columns, in order, of a table that has none

    def __post_init__(self) -> None:
        try:
            codecs.lookup(self.encoding or "utf-8")
        except LookupError as error:
            raise ValueError(error) from error

    @property
    def headings(self) -> Sequence[str]:
        """The names by which a table's header is known."""
        raise NotImplementedError

    def records(self) -> Iterator[Record]:
        """From the start, each time that it is called."""
        if recorded := self._open_recorded():
            return (Record(place, list(cells.items())) for place, cells in recorded.rows)
        if self.path and not (path := Path(self.path).expanduser()).is_dir():
            return File(path, self.headings, self.header, self.encoding, self.sheet).records()
        if not (source := str(path) if self.path else self.hub):
            raise InputError("the dataset needs a source: add dataset.path=FILE or dataset.hub=ID")
        return hub_records(source, self.subset, self.split, self.revision)

    @cached_property
    def recorded(self) -> RecordedDataset | None:
        """Where `path` is a run's folder or another tool's recorded chains, what they say besides their rows."""
        recorded = self._open_recorded()
        return recorded and replace(recorded, rows=())

    def _open_recorded(self) -> RecordedDataset | None:
        return recorded_dataset(Path(self.path).expanduser()) if self.path else None
