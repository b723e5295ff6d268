"""Multiple choice: the answer is an option's letter."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Annotated

from pydantic import StringConstraints

from ..backends import options
from .characters import folded, read_folded
from .kind import Answer
from .languages import AND, NEGATION, OPTION, OR
from .option_letters import Letters, labels_line, read_letters
from .statements import MAX_ANSWER_CHARS, Statement, following, marked, or_none

_PICKS = re.compile(
    r"\b(?:(?:correct|right|best|closest|nearest|final|most \w+) (?:option|choice|match|one|statement)s?"
    r"|(?:answer|option|choice) (?:that|which|closest)|closest(?: answer| value)?)"
    r"(?:(?: (?:[^\n.:]|\.\d){1,80}?)? (?:is|are|would be)\b|\**:)"
    r"|\b(?:I|we)(?:['’](?:ll|d)| will| would)? (?:go with|choose|pick|select)\b"
    r"|\b(?:corresponds to|matches) (?=(?:option|choice) [^\n]{1,40}\Z)"
    r"|\b(?:ans|answer|answer choice|option:|therefore|thus|hence)[ .,:-]{1,3}(?=\(?(?-i:[A-Z])[).]*\Z)"
    r"|(?<!不)选择?(?= ?\(?[A-Z])|正确的?选项[是为:]|正しい選択肢は",
    re.IGNORECASE,
)
_TENTATIVE = re.compile("would|corresponds|matches")
_SUBJECT = r"(?<![A-Za-z\d])\(?[A-Z]\)?\**"
_VERDICT = re.compile(
    rf"(?P<subject>(?:{_SUBJECT},? ?(?:{OR}|{AND}|{NEGATION}|[,、]) ?(?:{OPTION} )?){{0,9}}{_SUBJECT})"
    r"(?: (?:is|are) (?:both )?(?:the (?:(?:correct|right|best) )?(?P<outright>answer|option|choice)|correct)|是?正确)"
)
_DOUBT = re.compile(rf"(?:{NEGATION}|\b(?i:if|whether)\b|若|如果)(?:(?! but | so )[^,;.:\n，。])*\Z")


@options
class ChoiceAnswer:
    """The letter of one option."""

    letters: Annotated[str, StringConstraints(pattern="^[A-Za-z]+$", to_upper=True)] = "ABCDEFGHIJ"  # those on offer
    instruction: str = 'Think step by step, then end with "Answer: " and the letter of the correct option.'

    def extract(self, text: str) -> Answer | None:
        return or_none(read_folded, text, self._find)

    def matches(self, gold: str, answer: str) -> bool:
        first, second = (_distinct(self._read(folded(text[:MAX_ANSWER_CHARS])).chosen) for text in (gold, answer))
        return gold == answer or (len(first) == 1 and first == second)

    def _find(self, text: str) -> Answer | None:
        """The weightiest claim that chooses anything decides, and it must choose one option that still stands."""
        ruled_out: set[str] = set()
        for claim in self._claims(text.rstrip()):
            if claim.chosen:
                letter, *others = _distinct(claim.chosen)
                return None if others or letter in ruled_out else Answer(letter, claim.chosen[0])
            ruled_out |= _distinct(claim.ruled_out)
        return None

    def _claims(self, text: str) -> Iterator[Letters]:
        tail = max(0, len(text) - MAX_ANSWER_CHARS)
        picks = following(text, (pick.span() for pick in _PICKS.finditer(text, tail) if not _is_doubted(pick)))
        for statement in marked(
            text, (replace(pick, is_conditional=bool(_TENTATIVE.search(pick.marker))) for pick in picks)
        ):
            yield self._read_statement(text, statement)
        yield self._verdicts(text[tail:])
        yield self._lone_option(text[tail:].lstrip().splitlines())

    def _read(self, line: str) -> Letters:
        return read_letters(line, self.letters)

    def _read_statement(self, text: str, statement: Statement) -> Letters:
        """A list of options under the marker chooses them all."""
        found = self._read(statement.text)
        next_line = text[statement.end : statement.end + MAX_ANSWER_CHARS].partition("\n")[2].partition("\n")[0]
        is_under_marker = statement.marker and "\n" in text[statement.start : statement.end]
        if is_under_marker and labels_line(statement.text) and labels_line(next_line):
            found.chosen.extend(self._read(next_line).chosen)
        return found

    def _verdicts(self, text: str) -> Letters:
        """The last "D is the answer", or else every "D is correct"."""
        verdicts = [verdict for verdict in _VERDICT.finditer(text) if not _is_doubted(verdict)]
        outright = [verdict for verdict in verdicts if verdict["outright"]]
        return self._together([verdict["subject"] for verdict in outright[-1:] or verdicts])

    def _lone_option(self, lines: list[str]) -> Letters:
        """The options that start lines, provided that the first or last line is one of those."""
        is_placed = lines and (labels_line(lines[0]) or labels_line(lines[-1]))
        return self._together(list(filter(labels_line, lines)) if is_placed else [])

    def _together(self, lines: list[str]) -> Letters:
        return Letters([letter for line in lines for letter in self._read(line).chosen], [])


def _is_doubted(claim: re.Match[str]) -> bool:
    return bool(_DOUBT.search(claim.string, max(0, claim.start() - 60), claim.start()))


def _distinct(letters: list[str]) -> set[str]:
    return set(map(str.upper, letters))
