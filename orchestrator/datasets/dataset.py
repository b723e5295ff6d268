"""From records to problems. A preset overrides what is particular to its benchmark."""

import codecs
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from string import ascii_uppercase
from typing import ClassVar

from ..answers import AnswerKind, ChoiceAnswer, MathAnswer
from ..answers.statements import UnclosedBoxError, last_boxes
from ..backends import Count, InputError, Message, Name, options
from .files import File
from .hub import hub_records
from .record import Record, as_text

_GOLDS = (
    "answer",
    "gold",
    "gold_answer",
    "final_answer",
    "correct_answer",
    "expected_answer",
    "ground_truth",
    "target",
)
_LIKELY_GOLDS = ("answers", "gt", "expected", "expected_output", "reference", "label", "correct", "solution", "output")
_IDS = ("id", "unique_id", "question_id", "problem_id", "idx")
_OPTIONS = ("options", "choices")
_DECIMAL_COMMA = re.compile(r"[-+]?\d[\d. ]*,\d+ ?%?")


@dataclass(frozen=True, slots=True)
class Example:
    id: str
    question: str
    gold: str | None
    num_options: int = 0  # of a multiple-choice question
    messages: tuple[Message, ...] = ()  # where it is a conversation, of which `question` is the transcript
    columns: Mapping[str, str] = field(default_factory=dict)  # the row's other short cells, such as its subject

    @property
    def asked(self) -> str | tuple[Message, ...]:
        """What the model is asked, as `solve` takes it."""
        return self.messages or self.question


@options
class Dataset:
    path: Name | None = None  # a file or folder, which wins over `hub`
    hub: Name | None = None  # a dataset's id there
    subset: Name | None = None
    split: Name | None = None
    revision: Name | None = None
    name: Name | None = None  # in reports; by default the file's
    limit: Count | None = None  # keep only the first so many problems
    question: Name | None = None  # these three name columns, where the usual names do not settle it
    answer: Name | None = None
    id: Name | None = None
    sheet: Name | None = None
    encoding: Name | None = None
    decimal_comma: bool | None = None  # whether a gold such as 3,5 is a decimal

    questions: ClassVar[Sequence[str]] = ("question", "problem", "prompt", "questions", "input", "query")

    def __post_init__(self) -> None:
        try:
            codecs.lookup(self.encoding or "utf-8")
        except LookupError as error:
            raise ValueError(error) from error

    @property
    def label(self) -> str:
        return self.name or (Path(self.path).stem if self.path else self.hub) or "demo"

    @property
    def kind(self) -> AnswerKind:
        """How its answers are asked for and graded."""
        most = max(example.num_options for example in self.examples)
        return ChoiceAnswer(ascii_uppercase[:most]) if most else MathAnswer()

    @property
    def columns_used(self) -> Mapping[str, Sequence[str]]:
        """The columns taken for each of `question`, `options`, `gold` and `id`, and those `not used`, where any are."""
        return {}

    @cached_property
    def examples(self) -> Sequence[Example]:
        """In the source's order. Without an id of its own, a problem has its position, from 1."""
        examples: dict[str, Example] = {}
        for position, record in enumerate(self._records(), 1):
            if example := self.read(record, self._id(record) or str(position)):
                if example.id in examples:
                    raise record.fault(f"the id {example.id!r} was used before; give each problem its own, or none")
                examples[example.id] = example
            if len(examples) == self.limit:
                break
        if not examples:
            raise InputError(f"{self.path or self.hub} holds no problems")
        return list(examples.values())

    def read(self, record: Record, id: str) -> Example | None:
        """None leaves the record out."""
        question, gold = self.read_question(record), self.read_gold(record)
        choices = record.value(*_OPTIONS, option="options")
        if not isinstance(choices, list) or not choices:
            return Example(id, question, gold)
        texts = [as_text(choice) for choice in choices]
        if len(texts) > len(ascii_uppercase):
            raise record.fault(f"{len(texts)} options are more than there are letters")
        return Example(id, with_options(question, texts), gold and _letter(record, gold, texts), len(texts))

    def read_question(self, record: Record) -> str:
        if isinstance(record.value(*self._headings, option="question"), list | dict):
            raise record.fault("the question is a list or an object, where text is expected")
        return record.required(*self._headings, option="question")

    def read_gold(self, record: Record) -> str | None:
        """A worked solution gives what follows its `####`, or else its last box."""
        if self.answer and not record.columns([self.answer]):
            raise record.missing(self.answer, "answer")
        names = [self.answer] if self.answer else _GOLDS if record.columns(_GOLDS) else _LIKELY_GOLDS
        if (gold := record.text(*names, option="answer")) is None:
            return None
        if stated := re.search(r"(?:^|\s)#### *(.+)\Z", gold):
            return stated[1]
        try:
            if boxes := last_boxes(gold):
                return ", ".join(box.text for box in boxes)
        except UnclosedBoxError:
            raise record.fault("the answer's last box is never closed") from None
        if _DECIMAL_COMMA.fullmatch(gold):
            if self.decimal_comma:
                return re.sub("[. ]", "", gold).replace(",", ".")
            if self.decimal_comma is None and record.may_have_decimal_commas:
                raise record.fault(f"the answer {gold} may be a decimal; set dataset.decimal_comma to true or false")
        return gold

    @property
    def _headings(self) -> Sequence[str]:
        return [self.question] if self.question else self.questions

    def _id(self, record: Record) -> str | None:
        return record.required(self.id, option="id") if self.id else next(filter(None, map(record.text, _IDS)), None)

    def _records(self) -> Iterator[Record]:
        if self.path and not (path := Path(self.path).expanduser()).is_dir():
            return File(path, self._headings, self.encoding, self.sheet).records()
        if not (source := str(path) if self.path else self.hub):
            raise InputError("the dataset needs a source: add dataset.path=FILE or dataset.hub=ID")
        return hub_records(source, self.subset, self.split, self.revision)


@options
class Demo(Dataset):
    """A few easy word problems, written for this project. With `path` or `hub` it is that dataset instead."""

    def _records(self) -> Iterator[Record]:
        if self.path or self.hub:
            return super()._records()
        return File(Path(__file__).with_name("demo.jsonl"), self.questions).records()


@options
class Hub(Dataset):
    """`path` is a hub id too, so that `dataset=hub:ID` works."""

    def _records(self) -> Iterator[Record]:
        if not (source := self.path or self.hub):
            raise InputError("name the dataset: dataset=hub:ID")
        return hub_records(source, self.subset, self.split, self.revision)


def with_options(question: str, choices: Sequence[str]) -> str:
    lettered = list(zip(ascii_uppercase, choices, strict=False))
    if all(re.match(rf"\(?{letter}[.):]", text) for letter, text in lettered):
        return "\n".join([question, "", *choices])
    return "\n".join([question, "", *(f"{letter}) {text}" for letter, text in lettered)])


def _letter(record: Record, gold: str, choices: Sequence[str]) -> str:
    """A number could count from 0, count from 1 or be an option's text, so it is refused."""
    letters = list(ascii_uppercase[: len(choices)])
    if (letter := gold.strip("().").upper()) in letters:
        return letter
    if choices.count(gold) == 1 and not (gold.isdecimal() and int(gold) <= len(choices)):
        return letters[choices.index(gold)]
    raise record.fault(
        f"the answer {gold[:40]!r} does not name one option; give its letter, {letters[0]} to {letters[-1]}"
    )
