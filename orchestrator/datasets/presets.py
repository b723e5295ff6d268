"""Benchmarks whose rows need more than a question and an answer column. `conf/dataset/` has their hub ids."""

from hashlib import blake2b
from typing import ClassVar

from ..answers import AnswerKind, MathAnswer
from ..backends import options
from .dataset import Dataset, Example, with_options
from .record import Record, as_text


@options
class SVAMP(Dataset):
    def read(self, record: Record, id: str) -> Example:
        body = record.required("Body")
        stop = "." if body[-1].isalnum() else ""
        return Example(id, f"{body}{stop} {self.read_question(record)}", self.read_gold(record))


@options
class GPQA(Dataset):
    """The source lists the right option first. Their order here depends only on `seed` and the question."""

    seed: int = 0

    def read(self, record: Record, id: str) -> Example:
        question = self.read_question(record)
        texts = [record.required("Correct Answer"), *(record.required(f"Incorrect Answer {n}") for n in (1, 2, 3))]
        order = sorted(range(4), key=lambda at: blake2b(f"{self.seed} {at} {question}".encode()).digest())
        return Example(id, with_options(question, [texts[at] for at in order]), "ABCD"[order.index(0)], 4)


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
        if record.value("Picture") not in (None, "NONE"):
            return None
        form = self.forms.get(record.required("Answer_type"))
        hint = f"\n\nThe answer is {form}." if form else ""
        return Example(id, self.read_question(record) + hint, self.read_gold(record))


@options
class MinervaMath(Dataset):
    @property
    def kind(self) -> AnswerKind:
        return MathAnswer(tolerance=0.01, exact_integers=False)

    def read_gold(self, record: Record) -> str | None:
        gold = super().read_gold(record)
        return gold and gold.replace("np.", "\\")  # one gold is NumPy code


@options
class OlympiadBench(Dataset):
    def read_question(self, record: Record) -> str:
        unit = record.text("unit")
        parts = [record.text("context"), super().read_question(record), unit and f"Give the answer in {unit}."]
        return "\n\n".join(filter(None, parts))

    def read_gold(self, record: Record) -> str | None:
        listed = record.value(self.answer or "final_answer")
        return ", ".join(map(as_text, listed)) if isinstance(listed, list) else super().read_gold(record)
