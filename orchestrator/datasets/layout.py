"""Which cells of a row make a problem: the usual columns, or those that the user names."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from string import ascii_uppercase

from ..backends import Name, options
from ..backends.types import Strings
from . import names
from .choices import AnswerFormat, Choices, narrow
from .conversation import Conversation
from .example import Example
from .golds import final_answer, gold_cells, only_item, plain_number
from .option_cells import find_choices, with_distractors
from .question import fill_template, find_question, placeholders, with_context
from .record import Cell, Record, column_key
from .recorded import chain_columns
from .source import Source
from .unused import check_unused


@options
class Layout(Source):
    question: Name | None = None  # the question's column, where the usual names do not settle it
    answer: Name | None = None  # the gold's column
    id: Name | None = None  # the id's column
    context: Strings = ()  # columns that go before the question, such as a passage
    options: Strings = ()  # the column that holds the options, or a column for each
    template: Name | None = None  # the question, with {column} for a cell
    ignore: Strings = ()  # columns that are no part of the problem
    answer_format: AnswerFormat | None = None  # how a gold names its option: letter, text, index0 or index1
    decimal_comma: bool | None = None  # whether a gold such as 3,5 is a decimal

    def read(self, record: Record, id: str) -> Example | None:
        """A row's problem. None leaves the row out."""
        choices = self._choices(record)
        conversation = self.read_conversation(record, choices)
        question, reply = conversation.question, conversation.reply
        gold = self._letter(record, choices, reply) if choices else self.read_gold(record, reply)
        if gold and not choices and (choices := with_distractors(record, gold, question, seed=0)):
            gold = ascii_uppercase[choices.right or 0]
        if choices and not self._template_shows_options(record):
            question += f"\n\n{choices.lines}"
        chains = chain_columns(record)
        system = None if chains else record.text(*names.SYSTEM_PROMPTS)  # with chains, it tells how they were drawn
        text, messages = conversation.asking(question, system).checked(record)
        example = Example(id, text, gold, len(choices.texts) if choices else 0, messages)
        check_unused(record, example, chains)
        return example

    def read_conversation(self, record: Record, choices: Choices | None = None) -> Conversation:
        if self.template:
            lines = dict.fromkeys(self._option_cell, choices.lines) if choices else {}
            return Conversation.of(fill_template(record, self.template, lines))
        conversation = find_question(record, self.question)
        return conversation.asking(with_context(record, conversation.question, self.context))

    def read_gold(self, record: Record, reply: Cell | None = None) -> str | None:
        """From the gold's column; without one, from the `reply` that closes a conversation."""
        golds = self._golds(record, reply, has_options=False)
        gold = record.agreed([(name, plain_number(record, gold, self.decimal_comma)) for name, gold in golds], "answer")
        return gold or None

    @property
    def headings(self) -> Sequence[str]:
        if self.template:
            return placeholders(self.template)
        return [self.question] if self.question else (*names.QUESTIONS, *names.INSTRUCTIONS, *names.CONVERSATIONS)

    def rows(self) -> Iterator[Record]:
        """The source's records, with the objects that hold columns opened."""
        named = [self.question, self.answer, self.id, *self.context, *self.options, *placeholders(self.template or "")]
        keys = [column_key(name) for name in named if name]
        paths = {key[: at + 1] for key in keys for at, mark in enumerate(key) if mark == "."}
        paths |= set(names.CONTAINERS) - set(keys)
        ignored = set(map(column_key, self.ignore))
        return (record.opened(paths, ignored) for record in self.records())

    def _choices(self, record: Record) -> Choices | None:
        has_operands = not self.options and {"a", "b"} <= set(placeholders(self.template or ""))  # as in {a} + {b}
        return None if has_operands else find_choices(record, self.options)

    def _golds(self, record: Record, reply: Cell | None, has_options: bool) -> list[tuple[str, str]]:
        golds = []
        for name, value in gold_cells(record, self.answer, has_options) or ([reply] if reply else []):
            if (item := only_item(value)) is not None and (has_options or self._golds_are_wrapped):
                value = item
            golds.append((name, final_answer(record, record.text_of(name, value))))
        return golds

    @cached_property
    def _golds_are_wrapped(self) -> bool:
        """Whether every gold is a list of one item. Otherwise such a list is itself the answer."""
        cells = (cell for record in self.rows() for cell in gold_cells(record, self.answer, has_options=False))
        return all(only_item(value) is not None for _, value in cells)

    def _letter(self, record: Record, choices: Choices, reply: Cell | None) -> str | None:
        if choices.right is not None and not self.answer:
            return ascii_uppercase[choices.right]
        golds = self._golds(record, reply, has_options=True)
        plain = [(name, at) for name, gold in golds if (at := choices.plainly_named(gold)) is not None]
        if plain:
            return ascii_uppercase[record.agreed(plain, "answer")]
        return ascii_uppercase[self._option(record, choices, golds[0][1])] if golds else None

    def _option(self, record: Record, choices: Choices, gold: str) -> int:
        """The option that a gold names in the format of the whole file."""
        readings = choices.readings(gold)
        fitting = {name: at for name, at in readings.items() if name in self._formats}
        if len(set(fitting.values())) == 1:
            return next(iter(fitting.values()))
        if fitting:
            meanings = " or ".join(f"{name} (option {ascii_uppercase[at]})" for name, at in fitting.items())
            fix = f"set dataset.answer_format to {meanings}"
            raise record.fault(f"the answer {gold[:40]!r} could name several options; {fix}")
        how = f" as {' or '.join(sorted(self._formats))}, the format of the other golds" if readings else ""
        last = ascii_uppercase[len(choices.texts) - 1]
        raise record.fault(f"the answer {gold[:40]!r} does not name one option{how}; give its letter, A to {last}")

    @cached_property
    def _formats(self) -> set[AnswerFormat]:
        """Read from every row, so that `limit` changes no gold."""
        if self.answer_format:
            return {self.answer_format}
        rows = ((record, choices) for record in self.rows() if (choices := self._choices(record)))
        return narrow((choices, gold) for row, choices in rows for _, gold in self._golds(row, None, True)[:1])

    @property
    def _option_cell(self) -> Sequence[str]:
        """The keys under which one cell may hold all the options."""
        return () if len(self.options) > 1 else [column_key(name) for name in self.options] or names.OPTIONS

    def _template_shows_options(self, record: Record) -> bool:
        return any(record.used.get(name) == "options" for name, _ in record.columns(placeholders(self.template or "")))
