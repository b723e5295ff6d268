"""Mathematics as a kind of answer."""

from typing import Annotated

from pydantic import Field

from ...backends import options
from ..characters import read_folded
from ..kind import Answer
from ..reading import read_answer
from ..statements import or_none
from .algebra import ALGEBRA, NotCachedError
from .comparison import Comparison, Oracle
from .extraction import find_answer


@options
class MathAnswer:
    """A number, expression, list or word, compared by value."""

    last_number: bool = True
    """Take the reply's last number when no answer is marked. Off for training rewards."""
    tolerance: Annotated[float, Field(ge=0, lt=1)] = 0.0
    """The error allowed, as a share of the gold, for golds that were rounded."""
    exact_integers: bool = True
    """A gold written as an integer gets no tolerance."""
    intervals: bool = True
    """[1, 2] and (1, 2) differ. Off where brackets only ever hold lists."""
    instruction: str = "Please reason step by step, and put your final answer within \\boxed{}."

    def extract(self, text: str) -> Answer | None:
        return or_none(read_folded, text, lambda plain: find_answer(plain, self.last_number))

    def matches(self, gold: str, answer: str) -> bool:
        return self._compare(gold, answer, ALGEBRA.equal)

    def immediate_verdict(self, gold: str, answer: str) -> bool | None:
        """What `matches` would say, or None if it would have to wait for the algebra worker."""
        try:
            return self._compare(gold, answer, ALGEBRA.cached)
        except NotCachedError:
            return None

    def _compare(self, gold: str, answer: str, oracle: Oracle) -> bool:
        comparison = Comparison(oracle, self.tolerance, self.exact_integers, self.intervals)
        return comparison.matches(gold, answer)


_DEFAULT = MathAnswer()


def extract_answer(text: str) -> str | None:
    """The final mathematical answer in a reply, outside any thinking."""
    answer = read_answer(_DEFAULT, text)
    return answer.value if answer else None


def answers_match(gold: str, answer: str) -> bool:
    """Whether two mathematical answers have the same value."""
    # Golds read from JSON are often numbers already.
    return _DEFAULT.matches(str(gold), str(answer)) if answer is not None else False
