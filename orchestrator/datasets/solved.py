"""Solved examples for a few-shot prompt, read as a dataset is."""

from . import names
from .conversation import first_conversation
from .dataset import Dataset
from .example import Example
from .golds import final_answer, gold_cells
from .record import Record


def read_solved(path: str) -> list[tuple[str, str]]:
    """Each row's question, and its whole reply as written."""
    return [(example.question, _reply(record, example)) for record, example in Dataset(path).problems()]


def _reply(record: Record, example: Example) -> str:
    """The worked solution, ending with the gold where it does not state it."""
    conversation = first_conversation(record, (*names.QUESTIONS, *names.CONVERSATIONS))
    cells = [cell for name in names.REPLIES for cell in record.take([name], "answer")]
    if conversation and conversation.reply:
        cells.append(conversation.reply)
    if not example.num_options:
        cells += gold_cells(record, None, has_options=False)
    worked = next((record.text_of(name, value) for name, value in cells if not isinstance(value, list)), example.gold)
    if not worked:
        raise record.fault("a solved example needs its reply, in a 'solution' or an 'answer' column")
    if example.gold in (None, final_answer(record, worked)):
        return worked
    return f"{worked}\n\nThe answer is {example.gold}."
