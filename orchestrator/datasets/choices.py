"""The options of a multiple-choice question, and which of them a gold names."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from string import ascii_uppercase
from typing import Literal, get_args

AnswerFormat = Literal["letter", "text", "index0", "index1"]
FORMATS: tuple[AnswerFormat, ...] = get_args(AnswerFormat)

_LABELLED = re.compile(r"(?:(?:option|choice) )?\(?([a-z]|\d\d?)(?:[.):]+(?:\s*(\S.*))?)?", re.I | re.S)
_WHOLE_NUMBER = re.compile(r"(\d\d?)(?:\.0)?")


@dataclass(frozen=True)
class Choices:
    texts: Sequence[str]
    labels: Sequence[str] = ()  # the source's own, where it has any
    right: int | None = None  # where the options themselves mark one
    is_from_zero: bool = False  # their columns are numbered from 0

    @property
    def lines(self) -> str:
        """Lettered, unless they already are."""
        if self._is_lettered:
            return "\n".join(self.texts)
        return "\n".join(f"{letter}) {text}" for letter, text in zip(ascii_uppercase, self.texts, strict=False))

    def readings(self, gold: str) -> dict[AnswerFormat, int]:
        """The option that `gold` names in each format that it could be in."""
        found: dict[AnswerFormat, int | None] = {"letter": self._by_label(gold), "text": self._by_text(gold)}
        if (number := _WHOLE_NUMBER.fullmatch(gold)) and not (found["letter"] is not None and self.labels):
            found |= {"index0": int(number[1]), "index1": int(number[1]) - 1}
        return {name: at for name, at in found.items() if at is not None and 0 <= at < len(self.texts)}

    def plainly_named(self, gold: str) -> int | None:
        """The option that `gold` names whatever the file's format is, if there is one."""
        readings = self.readings(gold)
        is_plain = len(set(readings.values())) == 1 and not readings.keys() & {"index0", "index1"}
        return next(iter(readings.values())) if is_plain else None

    @property
    def _is_lettered(self) -> bool:
        return all(re.match(rf"\(?{a}[.):]", text) for a, text in zip(ascii_uppercase, self.texts, strict=False))

    @property
    def _bare_texts(self) -> Sequence[str]:
        return [re.sub(r"\(?.[.):]\s*", "", text, count=1) for text in self.texts] if self._is_lettered else self.texts

    def _by_label(self, gold: str) -> int | None:
        """`B`, `(b)`, `Option B` or `B. whale`."""
        labels = list(self.labels or ascii_uppercase[: len(self.texts)])
        if not (found := _LABELLED.fullmatch(gold)) or found[1].upper() not in labels:
            return None
        at = labels.index(found[1].upper())
        return at if not found[2] or found[2].casefold() == self._bare_texts[at].casefold() else None

    def _by_text(self, gold: str) -> int | None:
        for spell in (str, _loosely):
            if (texts := [spell(text) for text in self._bare_texts]).count(spell(gold)) == 1:
                return texts.index(spell(gold))
        return None


def narrow(rows: Iterable[tuple[Choices, str]]) -> set[AnswerFormat]:
    """The formats that fit a file's golds. Stops reading once one is left."""
    formats, is_from_zero = set(FORMATS), False
    for choices, gold in rows:
        formats = formats & choices.readings(gold).keys() or formats
        is_from_zero = choices.is_from_zero
        if len(formats) == 1:
            break
    return formats - {"index1"} if is_from_zero and "index0" in formats else formats


def _loosely(text: str) -> str:
    return text.casefold().removesuffix(".0").removesuffix(".")
