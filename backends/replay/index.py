"""Finds the recorded problems that a question stands for, though a dataset may word it unlike the prompt."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from functools import cached_property
from os.path import commonprefix

from ..errors import InputError
from .recorded import RecordedProblem

Problems = dict[str, list[RecordedProblem]]

_WORD = re.compile(r"\w+")
_OPTION_LABEL = re.compile(r"^\(?[A-Z][.):]", re.MULTILINE)
_ENDS_A_CLAUSE = re.compile(r'(?:\A|[\n>\]"。：]|[.:?!] ) *\Z')
_BEGINS_A_CLAUSE = re.compile(r'\Z|[<\["]|(?<=[?？。])|\.? *\n|\.? +[^\sa-z\d+\-*/=^]')


class Index:
    def __init__(self, problems: Sequence[RecordedProblem]) -> None:
        self._by_text: Problems = {}
        self._by_last_turn: Problems = {}
        for problem in problems:
            self._by_text.setdefault(_normal(problem.prompt.text), []).append(problem)
            self._by_last_turn.setdefault(_normal(problem.prompt.last_turn), []).append(problem)

    def find(self, question: str) -> list[RecordedProblem]:
        """All that were asked this question, in the file's order."""
        question = _normal(question)
        exact = self._by_text.get(question) or self._by_last_turn.get(question)
        return exact or self._in_template(question) or self._with_context(question)

    def _in_template(self, question: str) -> list[RecordedProblem]:
        """The prompt is the question between texts that all prompts share, such as an instruction or examples."""
        opening, closing = self._template
        for start in _overlaps(opening, question):
            for end in _overlaps(closing[::-1], question[::-1]):
                prompt = opening[:start] + question + closing[len(closing) - end :]
                if prompt in self._by_last_turn and _stands_alone(prompt, start, len(question)):
                    return self._by_last_turn[prompt]
        return []

    def _with_context(self, question: str) -> list[RecordedProblem]:
        """The question is a recorded one, with options or a passage that the model was shown too, in that order."""
        found = [
            problem
            for text, problems in self._by_text.items()
            if text in question and _stands_alone(question, question.index(text), len(text))
            for problem in problems
            if _shows(problem.context, question.replace(text, "\n\n", 1))
        ]
        longest = max((len(problem.prompt.text) for problem in found), default=0)
        found = [problem for problem in found if len(problem.prompt.text) == longest]
        if other := next((problem for problem in found if problem.context != found[0].context), None):
            raise InputError(f"{found[0].place} and {other.place} both fit the question {question[:60]!r}")
        return found

    @cached_property
    def _template(self) -> tuple[str, str]:
        """How every prompt begins, and how it ends."""
        opening = commonprefix(list(self._by_last_turn))  # noqa: RUF071
        return opening, commonprefix([prompt[::-1] for prompt in self._by_last_turn])[::-1]  # noqa: RUF071


def _overlaps(shared: str, question: str) -> Iterator[int]:
    """The places in `shared` at which the question can begin."""
    return (at for at in range(len(shared), -1, -1) if question.startswith(shared[at : at + len(question)]))


def _stands_alone(text: str, start: int, length: int) -> bool:
    """Whether this stretch is whole sentences: "2 + 3" is not the question of "What is 2 + 3 * 4?"."""
    return bool(_ENDS_A_CLAUSE.search(text[:start]) and _BEGINS_A_CLAUSE.match(text, start + length))


def _shows(context: str, addition: str) -> bool:
    """Whether the addition has words, and each of its paragraphs has them as they come in the context."""
    shown = _WORD.findall(_normal(context))
    paragraphs = [_WORD.findall(paragraph) for paragraph in _OPTION_LABEL.sub("", addition).split("\n\n")]
    return any(paragraphs) and all(_is_subsequence(words, iter(shown)) for words in paragraphs)


def _is_subsequence(words: Sequence[str], shown: Iterator[str]) -> bool:
    return all(word in shown for word in words)


def _normal(text: str) -> str:
    return unicodedata.normalize("NFC", text.replace("\r\n", "\n").strip())
