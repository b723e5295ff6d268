"""Replies in words: which of them a strategy may choose among, and the most typical one where it may not.

A strategy sees only chains with a short answer, and most favour short chains, so one "Sure!" would beat five full
replies.
"""

from collections import Counter
from collections.abc import Sequence

from ..records.candidate import Candidate
from .base import Decision
from .overlap import overlaps, words_of
from .ranking import highest


class Speech:
    """Complete replies that call no tool, by kind."""

    def __init__(self, replies: Sequence[Candidate], classes: Sequence[Sequence[Candidate]]) -> None:
        """`classes` are those of equivalent answers, if the strategy votes."""
        self.replies = replies
        self.long = [reply for reply in replies if reply.answer is None]
        self.answered = [reply for reply in replies if reply.answer is not None]
        self.reasoned = [reply for reply in self.answered if not _is_bare(reply)]
        said = Counter(words_of(reply.answer_span) for reply in self.answered)
        supported = {*self.reasoned, *(reply for members in classes if len(members) > 1 for reply in members)}
        # All the answered ones but the lone short replies.
        self.backed = [reply for reply in self.answered if reply in supported or said[words_of(reply.answer_span)] > 1]

    def is_mostly_reasoned(self, to_come: int = 0) -> bool:
        return 2 * len(self.reasoned) >= len(self.replies) + to_come > 0

    def shortlist(self, votes: bool) -> list[Candidate]:
        """Those that the strategy is to choose among; none where the long replies prevail."""
        if not votes and self.is_mostly_reasoned():
            return self.reasoned
        long_agree = len({words_of(reply.visible_text) for reply in self.long}) < len(self.long)
        if len(self.backed) < len(self.long) and (long_agree or len(self.answered) <= len(self.long)):
            return []
        return self.backed if len(self.backed) > 1 else self.answered


def most_typical(replies: Sequence[Candidate]) -> Decision:
    """The reply that overlaps most with the others. One that is only a short answer wins only if all are."""
    for reply, overlap in zip(replies, overlaps([reply.visible_text for reply in replies]), strict=True):
        reply.scores["overlap"] = overlap
    full = [reply for reply in replies if not _is_bare(reply)]
    rule = "highest word overlap with the other replies" if len(replies) > 1 else "the only reply"
    return highest(full or replies, lambda reply: reply.scores["overlap"], f"free text: {rule}")


def _is_bare(reply: Candidate) -> bool:
    """Whether it is a short answer and nothing else."""
    text, answer = reply.visible_text, reply.answer_span
    return reply.answer is not None and len(text) < 2 * len(answer) + 20 and words_of(text) == words_of(answer)
