"""One label from a fixed list. Labels are text: 02134 is not 2134."""

import re
from functools import cached_property

from pydantic import field_validator

from ..backends import options
from .kind import Answer
from .prose import first_sentence, is_negated, unwrap
from .statements import MAX_ANSWER_CHARS, NoAnswerError, last_marked, or_none

_EXCLUDED = re.compile(r"\b(?:non|than)(?: an?)?[\s*\"'-]*\Z", re.I)
_REASON = re.compile(r" (?:because|since|as|although|though|but|despite) | \(| [-–—] ")
_SEPARATOR = re.compile(r"(?:\\?_|\s)+")


@options
class LabelAnswer:
    """One label from a fixed list."""

    labels: tuple[str, ...] = ()  # at least two
    instruction: str = 'Think step by step, then end with "Answer: " and exactly one of these labels: {labels}'

    @field_validator("labels", mode="before")
    @classmethod
    def _as_text(cls, labels: object) -> object:
        if isinstance(labels, str):
            return [label.strip() for label in labels.split(",")]
        if isinstance(labels, list | tuple) and not all(isinstance(label, str) for label in labels):
            # By now 010 may have become 8 and yes True, so the text cannot be recovered.
            raise ValueError("labels are text, so quote each one, as in ['02134', 'yes']")
        return labels

    def __post_init__(self) -> None:
        if len(self.labels) < 2:
            raise ValueError("give at least two labels, as in answer.labels=[spam,ham]")
        if not all(label.strip() for label in self.labels):
            raise ValueError("a label is empty")
        if len(self._by_key) < len(self.labels):
            raise ValueError("labels must differ by more than case, spaces and underscores")
        instruction = self.instruction.replace("{labels}", ", ".join(self.labels))
        object.__setattr__(self, "instruction", instruction)

    def extract(self, text: str) -> Answer | None:
        return or_none(self._find, text)

    def matches(self, gold: str, answer: str) -> bool:
        return _key(gold) == _key(answer)

    def _find(self, text: str) -> Answer | None:
        lines = text.strip().splitlines() or [""]
        last, first = lines[-1][-MAX_ANSWER_CHARS:], lines[0][:MAX_ANSWER_CHARS]
        return (
            last_marked(text, self._read)
            or self._exactly(last.rpartition(": ")[2])
            or self._exactly(first_sentence(first))
            or self._only_mention(last)
        )

    @cached_property
    def _by_key(self) -> dict[str, str]:
        return {_key(label): label for label in self.labels}

    @cached_property
    def _mention(self) -> re.Pattern[str]:
        """Longest first, so that "very good" is not read as "good"."""
        keys = sorted(self._by_key, key=len, reverse=True)
        spellings = (_SEPARATOR.pattern.join(map(re.escape, key.split())) for key in keys)
        edge = r"[^\W\u3040-\u9fff]"  # Chinese and Japanese put no spaces around a word.
        return re.compile(
            rf"(?<!{edge})(?<!-)(?<!\d\.)(?:{'|'.join(spellings)})(?!{edge}|[+#]|[-.]\w)",
            re.I,
        )

    def _read(self, line: str) -> Answer | None:
        claim = _REASON.split(first_sentence(line), maxsplit=1)[0]
        return self._exactly(line) or self._only_mention(claim) or self._only_mention(line)

    def _exactly(self, text: str) -> Answer | None:
        return self._label(text.strip()) or self._label(unwrap(text))

    def _only_mention(self, line: str) -> Answer | None:
        """Raises `NoAnswerError` if the line affirms several labels."""
        spans = {
            _key(found[0]): found[0]
            for found in self._mention.finditer(line)
            if not is_negated(line, found.start())
            and not _EXCLUDED.search(line, max(0, found.start() - 20), found.start())
        }
        if len(spans) > 1:
            raise NoAnswerError
        return self._label(spans.popitem()[1]) if spans else None

    def _label(self, span: str) -> Answer | None:
        label = self._by_key.get(_key(span))
        return Answer(label, span) if label else None


def _key(label: str) -> str:
    return _SEPARATOR.sub(" ", label).strip().lower()
