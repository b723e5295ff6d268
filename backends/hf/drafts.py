"""Speculative decoding by n-grams: drafts a chain's next tokens from its prompt, itself and its sibling chains.

A step reads the model's distribution after each draft token too. Where the token that is sampled equals the draft, the
next one is already there, so a right draft saves a step and a wrong one changes nothing.
"""

from collections.abc import Iterator, Sequence

# By an n-gram's length: after one sighting, its successor comes again about once in 1 + this many times.
_DOUBT = {8: 0.3, 5: 0.5, 3: 0.7, 2: 1.2, 1: 2.5}
_LONGEST = max(_DOUBT)
_MOST_DRAFTS = 8
_MOST_NGRAMS = 50_000  # about 12 MB a problem


class NgramDrafter:
    def __init__(self) -> None:
        self._successors: dict[tuple[int, ...], tuple[int, int, int]] = {}  # the usual token, its count, and all counts

    def learn(self, ids: Sequence[int], start: int) -> None:
        """Note what each token from `start` on followed."""
        for at in range(max(start, _LONGEST), len(ids)):
            if len(self._successors) >= _MOST_NGRAMS:
                self._successors.clear()
            for length in _DOUBT:
                ngram = tuple(ids[at - length : at])
                token, hits, total = self._successors.get(ngram, (ids[at], 0, 0))
                if token == ids[at]:
                    hits += 1
                elif hits == 1 or 3 * hits <= total:
                    token, hits = ids[at], 1
                self._successors[ngram] = token, hits, total + 1

    def draft(self, ids: Sequence[int], least_chance: float) -> Iterator[int]:
        """The tokens after `ids`, for as long as the chance that all are right is at least `least_chance`."""
        recent, chance = tuple(ids[-_LONGEST:]), 1.0
        for _ in range(_MOST_DRAFTS):
            length = next((length for length in _DOUBT if recent[-length:] in self._successors), None)
            if length is None:
                return
            token, hits, total = self._successors[recent[-length:]]
            chance *= hits / (total + _DOUBT[length])
            if chance < least_chance:
                return
            yield token
            recent = (*recent[1:], token)
