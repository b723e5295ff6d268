"""Extraction and equivalence of answers. Nothing heavy is imported until it is needed."""

from ..backends.thinking import split_thinking
from .choice import ChoiceAnswer
from .json_answer import JsonAnswer
from .kind import Answer, AnswerKind
from .label import LabelAnswer
from .matching import amatches
from .maths import MathAnswer, answers_match, extract_answer
from .model_answer import ModelAnswer
from .reading import read_answer
from .text import TextAnswer

__all__ = [
    "Answer",
    "AnswerKind",
    "ChoiceAnswer",
    "JsonAnswer",
    "LabelAnswer",
    "MathAnswer",
    "ModelAnswer",
    "TextAnswer",
    "amatches",
    "answers_match",
    "extract_answer",
    "read_answer",
    "split_thinking",
]
