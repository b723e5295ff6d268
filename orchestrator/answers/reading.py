"""Read the answer that a chain gives."""

from ..backends.thinking import split_thinking
from .kind import Answer, AnswerKind
from .turns import before_end_token, before_next_question


def read_answer(kind: AnswerKind, text: str) -> Answer | None:
    """The answer in a chain's own turn, outside its thinking."""
    _, visible = split_thinking(before_end_token(text))
    return kind.extract(before_next_question(visible)) if visible else None
