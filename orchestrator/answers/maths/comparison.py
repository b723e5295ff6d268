"""Decide whether two answers have the same value, asking for algebra only when nothing else can."""

import cmath
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from fractions import Fraction

from ..statements import MAX_ANSWER_CHARS
from .arithmetic import Number, evaluate
from .structure import BARE, RATIO, RELATION, SET, UNION, Value, read_value, split_outside
from .units import PERCENT, units_agree

Oracle = Callable[[str, str], bool | None]
"""Symbolic equality of two LaTeX expressions; None if it ran out of time or memory."""

_MAX_ORACLE_CALLS = 32
_ROUNDING = 1e-9
_INTEGER = re.compile(r"[-+]?[0-9]+")
# Math-Verify would read these as products of letters, and "1 2" as a sum.
_NOT_ALGEBRA = re.compile(r"\\text\b|(?<![\\a-zA-Z{])[a-z]{4,}|[\d.] [\d.]|\.\d*\.|[^ -~]|\A\Z")
_INFINITY = re.compile(r"[-+]? ?\\infty")
_CHAIN = re.compile(r"[\d.]+(?:(?: ?(?:\\%)? ?- ?[\d.]+)+|(?:/\d+){2,})")
_DATE = re.compile(r"\d+/\d+/\d+|\d{4}-\d\d?-\d\d?|\d\d?-\d\d?-\d{4}")
_RANGE = re.compile(r"(\d+(?:\.\d+)?)(?:\\%)?-(\d+(?:\.\d+)?)")
_SPACE = re.compile(r"(?<!\d) | (?!\d)")


class _GaveUpError(Exception):
    pass


@dataclass
class Comparison:
    oracle: Oracle
    tolerance: float
    exact_integers: bool
    intervals: bool
    oracle_calls: int = 0

    def matches(self, gold: str, answer: str) -> bool:
        if gold == answer or max(len(gold), len(answer)) > MAX_ANSWER_CHARS:
            return gold == answer
        if not self.tolerance and _INTEGER.fullmatch(gold) and _INTEGER.fullmatch(answer):  # Most pairs.
            return int(gold) == int(answer)
        try:
            first, second = read_value(gold), read_value(answer)
            if bool(first.unit) != bool(second.unit) and _SPACE.sub("", first.whole) == _SPACE.sub("", second.whole):
                return True  # The m of "2 m" may be the variable of "2m".
            if first.items and not second.items:  # "100,200" is a list beside a list.
                second = read_value(answer.replace(",", ", ")) if "," in answer else second
            elif second.items and not first.items:
                first = read_value(gold.replace(",", ", ")) if "," in gold else first
            return self._values(first, second)
        except (_GaveUpError, RecursionError):
            return False

    def _values(self, gold: Value, answer: Value) -> bool:
        gold, answer = _worked_out(gold), _worked_out(answer)
        if not units_agree(gold.unit, answer.unit):
            return False
        if _squeezed(gold) == _squeezed(answer):
            return bool(gold.text) and _names_agree(gold, answer)
        if RELATION.search(_own_text(gold)) or RELATION.search(_own_text(answer)):
            return self._relations(gold, answer)
        if not _names_agree(gold, answer):
            are_equations = not (gold.items or answer.items or _is_constant(gold) or _is_constant(answer))
            return are_equations and self._ask(gold.relation, answer.relation)
        if gold.items or answer.items:
            return self._groups(gold, answer)
        if _is_option_of(gold, answer) or _is_option_of(answer, gold):
            return True
        if gold.words or answer.words:
            return (gold.words or _squeezed(gold).casefold()) == (answer.words or _squeezed(answer).casefold())
        if _CHAIN.fullmatch(gold.text) and _CHAIN.fullmatch(answer.text):
            return _links(gold.text) == _links(answer.text)
        if _is_range_or_date(gold.text) or _is_range_or_date(answer.text):
            return False
        return self._expressions(gold.text, answer.text) or self._percentages(gold, answer)

    def _relations(self, gold: Value, answer: Value) -> bool:
        """An equation or inequality can equal only another, or the set that it describes."""
        sides = [
            value.text if value.items else value.relation
            for value in (gold, answer)
            if value.items or RELATION.search(value.relation)
        ]
        return len(sides) == 2 and self._ask(*sides)

    def _groups(self, gold: Value, answer: Value) -> bool:
        golds, answers = gold.items or (gold,), answer.items or (answer,)
        kinds = {gold.brackets, answer.brackets}
        if len(golds) != len(answers):
            is_restated = kinds == {BARE} and " or " in gold.text + answer.text  # "1/2 or 0.5"
            return is_restated and all(self._values(one, other) for one in golds for other in answers)
        if kinds <= {BARE, SET} or kinds == {UNION} or kinds == {BARE, UNION}:
            return self._in_any_order(golds, answers)
        may_be_interval = self.intervals and len(golds) == 2 and not kinds <= {BARE, "()", "<>"}
        if len(kinds) > 1 and (may_be_interval or kinds & {SET, UNION, RATIO}):
            return False
        return all(map(self._values, golds, answers))

    def _in_any_order(self, golds: tuple[Value, ...], answers: tuple[Value, ...]) -> bool:
        left = sorted(answers, key=_squeezed)
        for gold in sorted(golds, key=_squeezed):
            partner = next((answer for answer in left if self._values(gold, answer)), None)
            if partner is None:
                return False
            left.remove(partner)
        return True

    def _percentages(self, gold: Value, answer: Value) -> bool:
        """10% is 0.1 as well as 10."""
        if {gold.unit, answer.unit} != {PERCENT, ""}:
            return False
        return self._expressions(*(f"({v.text})/100" if v.unit else v.text for v in (gold, answer)))

    def _expressions(self, gold: str, answer: str) -> bool:
        if _NOT_ALGEBRA.search(gold) or _NOT_ALGEBRA.search(answer):
            return False
        if _INFINITY.fullmatch(gold) or _INFINITY.fullmatch(answer):
            return gold.lstrip("+ ") == answer.lstrip("+ ")
        first, second = evaluate(gold), evaluate(answer)
        if first and second:
            is_exact = self.exact_integers and _INTEGER.fullmatch(gold)
            is_rounded = first.is_constant and second.is_constant and not is_exact
            verdict = _numbers(first.number, second.number, self.tolerance if is_rounded else 0)
            if verdict is not None:
                return verdict
        return self._ask(gold, answer)

    def _ask(self, gold: str, answer: str) -> bool:
        if _NOT_ALGEBRA.search(gold) or _NOT_ALGEBRA.search(answer):
            return False
        self.oracle_calls += 1
        verdict = self.oracle(gold, answer) if self.oracle_calls <= _MAX_ORACLE_CALLS else None
        if verdict is None:
            raise _GaveUpError
        return verdict


def _numbers(gold: Number, answer: Number, tolerance: float) -> bool | None:
    """Floating point can show that two values differ, but never that they are equal: None."""
    if isinstance(gold, Fraction) and isinstance(answer, Fraction):
        return abs(gold - answer) <= Fraction(str(tolerance)) * abs(gold)
    try:
        first, second = complex(gold), complex(answer)
    except OverflowError:
        return None
    if cmath.isnan(first.real - second.real):
        return None
    if cmath.isinf(first) or cmath.isinf(second):
        return False
    if abs(first - second) < tolerance * abs(first):
        return True
    return None if cmath.isclose(first, second, rel_tol=_ROUNDING, abs_tol=_ROUNDING) else False


def _worked_out(value: Value) -> Value:
    """ "3 + 4 = 7" is 7; "2 + 2 = 5" is not 5."""
    if "=" not in _own_text(value):
        return value
    sides = split_outside(value.text, "=")
    results = set(map(evaluate, sides))
    result = results.pop()
    is_true = not results and result and result.is_constant
    return replace(value, text=sides[-1]) if is_true else value


def _links(chain: str) -> list[object]:
    """The numbers of a range, a score or a date. 3-5 is not 4-6, although both come to -2."""
    return [getattr(evaluate(number), "number", number) for number in re.findall(r"[\d.]+", chain)]


def _is_range_or_date(text: str) -> bool:
    ends = _RANGE.fullmatch(text)
    return float(ends[1]) < float(ends[2]) if ends else bool(_DATE.fullmatch(text))


def _own_text(value: Value) -> str:
    return "" if value.items else value.text


def _squeezed(value: Value) -> str:
    return _SPACE.sub("", value.text)


def _is_constant(value: Value) -> bool:
    result = evaluate(value.text)
    return bool(result and result.is_constant)


def _names_agree(gold: Value, answer: Value) -> bool:
    return not gold.name or not answer.name or gold.name == answer.name


def _is_option_of(letter: Value, value: Value) -> bool:
    return value.name == f"({letter.text.lower()})"
