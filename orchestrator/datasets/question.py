"""Puts a question together from a row's cells."""

import re
from collections.abc import Mapping, Sequence

from . import names
from .conversation import Conversation, first_conversation
from .record import Record, as_structure, as_text, column_key, is_blank

_PLACEHOLDER = re.compile(r"\{(\w[\w .-]*)\}")
_TAKES_ARGUMENT = re.compile(r"(?:\\[a-zA-Z]+|[}_^])\Z")  # LaTeX, as in \frac{a}{b}
_TYPED_NEWLINE = re.compile(r"\\n(?![a-z])")
_TOTALS = ("total", "totals", "grand total")
_SHORTEST_QUOTATION = 20  # characters; a shorter part may be in the question by chance


def find_question(record: Record, column: str | None) -> Conversation:
    """The question's own cell, which is text or chat messages."""
    headings: Sequence[str] = [column] if column else names.QUESTIONS
    if conversation := first_conversation(record, headings):
        return conversation
    if not column and all(is_blank(value) for _, value in record.columns(headings)):
        if conversation := first_conversation(record, names.CONVERSATIONS):
            return conversation
        if record.columns(names.INSTRUCTIONS):
            headings = names.INSTRUCTIONS
    if isinstance(record.value(*headings), list | dict):
        raise record.fault(
            "the question is a list or an object; name the text in it, as in dataset.question=COLUMN.KEY"
        )
    if (question := record.required(*headings)).casefold().rstrip(":") in _TOTALS:
        raise record.fault(f"{question!r} is a spreadsheet's row of totals, not a question; delete it")
    return Conversation.of(question)


def with_context(record: Record, question: str, columns: Sequence[str]) -> str:
    """After the row's instruction, and its passage or the `columns` that the user named."""
    record.require_columns(columns, "context")
    parts = [part for name in (*names.INSTRUCTIONS, *(columns or names.CONTEXTS)) for part in _parts(record, name)]
    if not columns and (body := record.text(*names.BODIES)) and not _is_quoted(body, question):
        question = f"{body}{'.' if body[-1].isalnum() else ''} {question}"
    return "\n\n".join([*(part for part in dict.fromkeys(parts) if not _is_quoted(part, question)), question])


def placeholders(template: str) -> list[str]:
    return _PLACEHOLDER.findall(template)


def fill_template(record: Record, template: str, rendered: Mapping[str, str]) -> str:
    """Each `{column}` gives its cell, or its text in `rendered`. LaTeX's braces stay."""

    def cell(found: re.Match[str]) -> str:
        if record.columns([found[1]]):
            return rendered.get(column_key(found[1])) or "\n".join(_parts(record, found[1]))
        if _TAKES_ARGUMENT.search(found.string, 0, found.start()):
            return found[0]
        columns = ", ".join(repr(name) for name, _ in record.cells)
        raise record.fault(f"dataset.template names {found[0]}, which is none of the columns {columns}")

    return _PLACEHOLDER.sub(cell, _TYPED_NEWLINE.sub("\n", template)).strip()


def _parts(record: Record, column: str) -> list[str]:
    """A cell's text, or each passage of a list of them."""
    parts: list[str] = []
    for name, value in record.take([column], "question"):
        items = as_structure(value)
        is_passages = isinstance(items, list) and all(type(item) is str and " " in item for item in items)
        parts += map(as_text, items) if is_passages else [record.text_of(name, value)]
    return parts


def _is_quoted(part: str, question: str) -> bool:
    return part == question or (len(part) >= _SHORTEST_QUOTATION and part in question)
