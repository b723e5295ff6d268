"""From records to problems. A preset overrides what is particular to its benchmark."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import field, replace
from functools import cached_property
from pathlib import Path
from string import ascii_uppercase
from typing import Literal

from ..answers import AnswerKind, ChoiceAnswer, MathAnswer
from ..backends import Count, InputError, Name, options
from . import names
from .example import Example
from .files import File
from .golds import is_verdict, why_unmatchable
from .hub import hub_records
from .layout import Layout
from .record import Record, is_blank
from .recorded import is_exported, is_one_chain, recorded_example, recorded_kind
from .unused import Twins, pictures, short_cells, unused_fault

log = logging.getLogger("orchestrator")

_ROLES = {"question": "question", "options": "options", "answer": "gold", "id": "id", None: "not used"}


@options
class Dataset(Layout):
    """Problems from a file, a run's folder or the hub."""

    name: Name | None = None  # in reports; by default the file's
    limit: Count | None = None  # keep only the first so many problems
    # Out of a run's identity, which holds the golds themselves.
    bad_golds: Literal["ungraded", "keep"] | None = field(default=None, repr=False)  # instead of refusing them

    @property
    def label(self) -> str:
        return self.name or (Path(self.path).stem if self.path else self.hub) or "demo"

    @property
    def kind(self) -> AnswerKind:
        """How its answers are asked for and graded."""
        if self.recorded and (kind := recorded_kind(self.recorded.answer)):
            return kind
        most = max(example.num_options for example in self._contents[0])
        return ChoiceAnswer(ascii_uppercase[:most]) if most else MathAnswer()

    @cached_property
    def examples(self) -> Sequence[Example]:
        """In the source's order. Without an id of its own, a problem has its position, from 1."""
        examples, _ = self._contents
        if self.bad_golds != "ungraded":
            return examples
        kind = self.kind
        return [replace(e, gold=None) if e.gold and why_unmatchable(e.gold, kind) else e for e in examples]

    @property
    def columns_used(self) -> Mapping[str, Sequence[str]]:
        """The columns taken for each of `question`, `options`, `gold` and `id`, and those `not used`, where any are."""
        roles = self._contents[1] if self.examples[0].place else {}
        columns = {shown: [name for name in roles if roles[name] == role] for role, shown in _ROLES.items()}
        return {role: taken for role, taken in columns.items() if taken}

    def check_golds(self, kind: AnswerKind) -> None:
        """Refuse a gold that no answer of `kind` could match, since it would mark every chain wrong."""
        if self.bad_golds == "keep" or (self._is_final and isinstance(kind, MathAnswer)):
            return
        column = self.columns_used.get("gold", ["COLUMN"])[0]
        for example in self.examples:
            if (gold := example.gold) is not None and (why := why_unmatchable(gold, kind, column)):
                raise InputError(
                    f"{example.place or f'problem {example.id}'}: the gold answer {gold[:40]!r} {why} "
                    "(or set dataset.bad_golds to ungraded or keep)"
                )

    def problems(self) -> Iterator[tuple[Record, Example]]:
        """Each row that is a problem the model can be asked."""
        twins, with_picture, is_empty = Twins(), list[InputError](), True
        try:
            for position, record in enumerate(self.rows(), 1):
                if not (example := self._example(record, position, twins)):
                    continue
                if shown := pictures(record):
                    with_picture.append(unused_fault(record, shown))
                else:
                    is_empty = False
                    yield record, example
        except RecursionError as error:
            raise InputError(f"{self.path or self.hub} has a row that is nested too deeply") from error
        finally:
            if with_picture and not is_empty:
                fix = "to ask them without it, name its column in dataset.ignore"
                log.warning("%s: %d problem(s) need a picture and are left out; %s", self.label, len(with_picture), fix)
        if is_empty:
            raise with_picture[0] if with_picture else InputError(f"{self.path or self.hub} holds no problems")

    @cached_property
    def _contents(self) -> tuple[list[Example], dict[str, str | None]]:
        """The problems, and what each column was taken for."""
        examples: dict[str, Example] = {}
        roles: dict[str, str | None] = {}
        asked: set[tuple[str, str | None]] = set()
        for record, example in self.problems():
            if (example.question, example.gold) in asked and is_one_chain(record):
                continue
            asked.add((example.question, example.gold))
            if example.id in examples:
                fix = "give each problem its own, or name its column in dataset.ignore"
                raise record.fault(f"the id {example.id!r} was used before; {fix}")
            if not examples and example.gold is None and is_verdict(record):
                log.warning("%s has no golds: its label grades a recorded solution", self.label)
            examples[example.id] = example
            roles |= {name: None for name, value in record.cells if name not in roles and not is_blank(value)}
            roles |= record.used
            if len(examples) == self.limit:
                break
        return list(examples.values()), roles

    @property
    def _is_final(self) -> bool:
        """Whether its questions and golds are those of an earlier run, which must not be read anew."""
        return bool(self.recorded and self.recorded.is_final)

    def _example(self, record: Record, position: int, twins: Twins) -> Example | None:
        id = self._id(record) or str(position)
        is_described = self.question or self.answer or self.context or self.options or self.template
        if is_described and (self._is_final or is_exported(record)):
            raise InputError(f"{self.path} holds questions as they were asked, so it takes no columns or template")
        if is_exported(record):
            return replace(recorded_example(record, id, gold="gold"), place=record.place)
        example: Example | None
        if self._is_final:
            example = recorded_example(record, id, gold="answer")
        elif example := self.read(record, id):
            twins.check(record, example)
        return example and replace(example, columns=short_cells(record), place=record.place)

    def _id(self, record: Record) -> str | None:
        if self.id:
            return record.required(self.id, role="id")
        return next(filter(None, (record.text(name, role="id") for name in names.IDS)), None)


@options
class Demo(Dataset):
    """A few easy word problems, written for this project. With `path` or `hub` it is that dataset instead."""

    def records(self) -> Iterator[Record]:
        if self.path or self.hub:
            return super().records()
        return File(Path(__file__).with_name("demo.jsonl"), self.headings).records()


@options
class Hub(Dataset):
    """A dataset of the Hugging Face hub. `path` is a hub id too, so that `dataset=hub:ID` works."""

    def records(self) -> Iterator[Record]:
        if not (source := self.path or self.hub):
            raise InputError("name the dataset: dataset=hub:ID")
        return hub_records(source, self.subset, self.split, self.revision)
