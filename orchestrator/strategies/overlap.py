"""How alike two texts are: the F1 of their words and pairs of adjacent words."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import combinations, pairwise
from typing import TypeVar

T = TypeVar("T")
Bag = frozenset[tuple[object, int]]

# Scripts written without spaces (Thai, Lao, Myanmar, Khmer, kana, Han) are taken a character at a time.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"[{_UNSPACED}]|[^\W{_UNSPACED}]+")


def words_of(text: str) -> tuple[str, ...]:
    return tuple(_WORD.findall(text.casefold()) or text.split())


def bag_of(text: str) -> Bag:
    """Its terms. Repeats are numbered, so that a text gains nothing by saying a common word more often than others."""
    words = words_of(text)
    return frozenset((term, nth) for term, times in Counter([*words, *pairwise(words)]).items() for nth in range(times))


def f1(one: Bag, other: Bag) -> float:
    return 2 * len(one & other) / (len(one) + len(other) or 1)


def mean_likeness(items: Sequence[T], likeness: Callable[[T, T], float]) -> list[float]:
    """Each item's mean likeness to the others, rounded so that equal items tie."""
    totals = [0.0] * len(items)
    for one, other in combinations(range(len(items)), 2):
        shared = likeness(items[one], items[other])
        totals[one] += shared
        totals[other] += shared
    return [round(total / max(len(items) - 1, 1), 9) for total in totals]


def overlaps(texts: Sequence[str]) -> list[float]:
    """Each text's mean F1 against the others."""
    return mean_likeness([bag_of(text) for text in texts], f1)
