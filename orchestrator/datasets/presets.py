"""Benchmarks whose rows need more than a question and an answer column. `conf/dataset/` has their hub ids."""

from string import ascii_uppercase
from typing import ClassVar

from ..answers import AnswerKind, MathAnswer
from ..backends import options
from .choices import Choices
from .conversation import Conversation
from .dataset import Dataset
from .example import Example
from .option_cells import with_distractors
from .record import Cell, Record, as_text
from .unused import pictures


@options
class SVAMP(Dataset):
    def read(self, record: Record, id: str) -> Example | None:
        record.required("Body")
        return super().read(record, id)


@options
class GPQA(Dataset):
    """The source lists the right option first. Their order here depends only on `seed` and the question."""

    seed: int = 0

    def read(self, record: Record, id: str) -> Example:
        question = self.read_conversation(record).question
        choices = with_distractors(record, record.required("Correct Answer", role="answer"), question, self.seed)
        if choices is None:
            raise record.fault("the row has no 'Incorrect Answer 1'")
        return Example(id, f"{question}\n\n{choices.lines}", ascii_uppercase[choices.right or 0], len(choices.texts))


@options
class TheoremQA(Dataset):
    """Problems that need a picture are left out. Each question says what type of answer is wanted."""

    forms: ClassVar[dict[str, str]] = {
        "bool": "True or False",
        "integer": "an integer",
        "float": "a decimal number",
        "list of integer": "a list of integers, such as [1, 2]",
        "list of float": "a list of decimal numbers, such as [1.5, 2.5]",
        "option": "an option's letter, such as (a)",
    }

    @property
    def kind(self) -> AnswerKind:
        return MathAnswer(tolerance=0.04, intervals=False)

    def read(self, record: Record, id: str) -> Example | None:
        if pictures(record):
            return None
        form = self.forms.get(record.required("Answer_type"))
        hint = f"\n\nThe answer is {form}." if form else ""
        return Example(id, self.read_conversation(record).question + hint, self.read_gold(record))


@options
class MinervaMath(Dataset):
    @property
    def kind(self) -> AnswerKind:
        return MathAnswer(tolerance=0.01, exact_integers=False)

    def read_gold(self, record: Record, reply: Cell | None = None) -> str | None:
        gold = super().read_gold(record, reply)
        return gold and gold.replace("np.", "\\")  # one gold is NumPy code


@options
class OlympiadBench(Dataset):
    def read_conversation(self, record: Record, choices: Choices | None = None) -> Conversation:
        conversation, unit = super().read_conversation(record, choices), record.text("unit")
        return conversation.asking(f"{conversation.question}\n\nGive the answer in {unit}.") if unit else conversation

    def read_gold(self, record: Record, reply: Cell | None = None) -> str | None:
        listed = record.value(self.answer or "final_answer", role="answer")
        return ", ".join(map(as_text, listed)) if isinstance(listed, list) else super().read_gold(record, reply)
