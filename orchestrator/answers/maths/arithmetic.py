"""Evaluate common LaTeX: exactly where it is rational, in floating point elsewhere.

A variable stands for a fixed, arbitrary fraction of 64 bits, so two rational functions that
agree there are the same function, and any two expressions that differ there are different.
"""

import cmath
import hashlib
import math
import re
from collections.abc import Callable
from fractions import Fraction
from functools import lru_cache
from typing import NamedTuple

from .numerals import DECIMAL

Number = Fraction | complex

_MAX_BITS = 20_000
_MAX_FACTORIAL = 2_000
_GREEK = "alpha|beta|gamma|delta|epsilon|theta|lambda|mu|nu|rho|sigma|tau|phi|varphi|omega|zeta"
_VARIABLE = re.compile(rf"(?:[a-zA-Z]|\\(?i:{_GREEK})(?![a-zA-Z]))(?:_\{{[^{{}}]*\}})?(?:\(\w\))?")
_NUMBER = re.compile(DECIMAL)
_TOKEN = re.compile(rf"{DECIMAL}|[fg] ?\(|{_VARIABLE.pattern}|\^\\circ|\\[a-zA-Z]+|\S")
_CONSTANTS: dict[str, Number] = {r"\pi": math.pi + 0j, "e": math.e + 0j, "i": 1j}
_FUNCTIONS: dict[str, Callable[[complex], complex]] = {
    **{f"\\{name}": getattr(cmath, name) for name in ("sin", "cos", "tan", "exp")},
    **{f"\\arc{name}": getattr(cmath, f"a{name}") for name in ("sin", "cos", "tan")},
    r"\cot": lambda x: 1 / cmath.tan(x),
    r"\sec": lambda x: 1 / cmath.cos(x),
    r"\csc": lambda x: 1 / cmath.sin(x),
    r"\ln": cmath.log,
    r"\log": cmath.log10,
}
_CLOSERS = {"(": ")", "{": "}", "[": "]"}
_ENDS_TERM = {"", "+", "-", "/", r"\cdot", *_CLOSERS.values()}


class Evaluation(NamedTuple):
    number: Number
    is_constant: bool


@lru_cache(maxsize=4096)
def evaluate(text: str) -> Evaluation | None:
    """None if the notation is beyond this reader. A vast power is infinite, not computed."""
    reader = _Reader(text)
    try:
        number = reader.sum()
        reader.expect("")
    except (ValueError, ArithmeticError, RecursionError):
        return None
    return Evaluation(number, reader.is_constant)


class _Reader:
    def __init__(self, text: str) -> None:
        self.tokens = ["", *reversed(_TOKEN.findall(text))]
        self.is_constant = True

    def accept(self, *choices: str) -> str | None:
        return self.tokens.pop() if self.tokens[-1] in choices else None

    def expect(self, token: str) -> None:
        if self.accept(token) is None:
            raise ValueError(token)

    def sum(self) -> Number:
        total = self.product()
        while self.tokens[-1] in ("+", "-"):
            total = _bounded(total + self.product())
        return total

    def product(self) -> Number:
        total = self.signed()
        while True:
            if self.accept("/"):
                total = _bounded(total / self.signed())
            elif self.accept(r"\cdot") or self.has_factor():
                total = _bounded(total * self.signed())
            else:
                return total

    def has_factor(self) -> bool:
        """Whether a factor follows with no sign between. "1 2" is not a product."""
        return self.tokens[-1] not in _ENDS_TERM and not _NUMBER.match(self.tokens[-1])

    def signed(self) -> Number:
        if sign := self.accept("+", "-"):
            return self.signed() if sign == "+" else -self.signed()
        base = self.atom()
        step = 0
        while self.accept("!"):
            step += 1
        if step:
            base = _factorial(base, step)
        if self.accept(r"^\circ"):
            return base * _CONSTANTS[r"\pi"] / 180
        return _power(base, self.atom()) if self.accept("^") else base

    def atom(self) -> Number:
        if not (token := self.tokens.pop()):
            raise ValueError("the expression ends early")
        if token in _CLOSERS:
            inner = self.sum()
            self.expect(_CLOSERS[token])
            return inner
        if _NUMBER.fullmatch(token):
            digits, _, exponent = token.lower().partition("e")
            return Fraction(digits) * _power(Fraction(10), Fraction(exponent or 0))
        if token == r"\frac":
            return _bounded(self.atom() / self.atom())
        if token == r"\sqrt":
            index = self.atom() if self.tokens[-1] == "[" else Fraction(2)
            return _power(self.atom(), 1 / index)
        if token in _FUNCTIONS:
            return self.call(token)
        return _CONSTANTS[token] if token in _CONSTANTS else self.variable(token)

    def call(self, name: str) -> Number:
        base = self.atom() if name == r"\log" and self.accept("_") else None
        exponent = self.atom() if self.accept("^") else Fraction(1)
        if exponent == -1:
            raise ValueError("an inverse function, not a power")
        is_enclosed = self.tokens[-1] in _CLOSERS
        argument = self.atom() if is_enclosed else self.signed()
        while not is_enclosed and self.has_factor() and self.tokens[-1] not in _FUNCTIONS:
            argument = _bounded(argument * self.signed())
        value = _FUNCTIONS[name](_finite(argument))
        return _power(value if base is None else value / cmath.log10(_finite(base)), exponent)

    def variable(self, token: str) -> Number:
        if not _VARIABLE.fullmatch(token):
            raise ValueError(token)
        self.is_constant = False
        digest = hashlib.blake2b(token.encode(errors="replace"), digest_size=8).digest()
        return 1 + Fraction(int.from_bytes(digest), 2**64)


def _bits(number: Fraction) -> int:
    return max(number.numerator.bit_length(), number.denominator.bit_length())


def _bounded(number: Number) -> Number:
    if isinstance(number, Fraction) and _bits(number) > _MAX_BITS:
        raise OverflowError
    return number


def _finite(number: Number) -> complex:
    if not cmath.isfinite(number):
        raise OverflowError
    return complex(number)


def _factorial(number: Number, step: int) -> Number:
    """7! has a step of 1, and 7!!, which is 7 * 5 * 3, of 2."""
    if not isinstance(number, Fraction) or number.denominator != 1 or number < 0:
        raise ValueError("the factorial of a variable")
    return complex(math.inf) if number > _MAX_FACTORIAL else Fraction(math.prod(range(int(number), 0, -step)))


def _power(base: Number, exponent: Number) -> Number:
    if isinstance(base, Fraction) and base >= 2 and not exponent.imag and exponent.real > _MAX_BITS:
        return complex(math.inf)
    if isinstance(base, Fraction) and isinstance(exponent, Fraction):
        if exponent.denominator == 1 and (_bits(base) - 1) * abs(exponent) <= _MAX_BITS:
            return base**exponent.numerator
        if base < 0 and exponent.denominator % 2:  # The cube root of -8 is -2.
            return _power(-base, exponent) * (-1 if exponent.numerator % 2 else 1)
    # Adding 0j clears a negative zero, which would put the base on the far side of the branch cut.
    return (_finite(base) + 0j) ** _finite(exponent)
