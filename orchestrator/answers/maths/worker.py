"""The algebra processes, run as a script. The first loads SymPy, then forks a worker for each socket that it is sent.

A worker reads a JSON pair of LaTeX strings, and writes a dot as it finishes with each alone, then True or False. Each
process ends when its input closes, so none outlives its parent by more than one comparison.
"""

import faulthandler
import gc
import json
import os
import re
import signal
import socket
import sys
from contextlib import suppress
from fractions import Fraction
from typing import Any, TextIO

CPU_SECONDS = 3.0
MEMORY_BYTES = 1 << 30
STALL_SECONDS = 120  # Only catches a worker that is stuck without using the CPU.

_DECIMAL = re.compile(r"(?:\d+\.\d*|\.\d+)(?:[eE][-+]?\d+)?|\d+[eE][-+]?\d+")
_DEGREES = re.compile(r"([\d.]+) ?\^\\circ")
# The parser takes these for a function or a constant, or fails on them.
_AWKWARD = {r"\gamma": r"\xi_{991}", r"\Gamma": r"\xi_{992}", "I": r"\xi_{993}", "E": r"\xi_{994}"}
_AWKWARD_SYMBOL = re.compile(r"\\[gG]amma(?![a-zA-Z(_])|(?<![a-zA-Z\\])[IE](?![_a-z])")


def parse(latex: str) -> Any:
    """Unlike `math_verify.parse`, keeps case, keeps trailing letters and rounds nothing."""
    from latex2sympy2_extended.latex2sympy2 import ConversionConfig, latex2sympy
    from sympy import I, Symbol, factorial, factorial2, real_root
    from sympy.core.function import AppliedUndef

    def exact(decimal: re.Match[str]) -> str:
        return r"(\frac{{{}}}{{{}}})".format(*Fraction(decimal[0]).as_integer_ratio())

    def is_product(part: Any) -> bool:
        return isinstance(part, AppliedUndef) and len(part.args) == 1 and part.args[0].is_Add and part.name not in "fgh"

    def is_nested_factorial(part: Any) -> bool:
        return isinstance(part, factorial) and isinstance(part.args[0], factorial)

    def is_odd_root(part: Any) -> bool:
        return bool(part.is_Pow and part.base.is_negative and part.exp.is_Rational and part.exp.q % 2)

    has_double_factorial = "!!" in latex
    latex = _DEGREES.sub(r"(\\frac{\1 \\pi}{180})", latex)
    latex = _DECIMAL.sub(exact, latex).replace(r"\newline", r"\\")
    latex = _AWKWARD_SYMBOL.sub(lambda symbol: _AWKWARD[symbol[0]] + " ", latex)
    config = ConversionConfig(interpret_as_mixed_fractions=False, lowercase_symbols=False)
    parsed = latex2sympy(latex, is_real=True, conversion_config=config)
    if not hasattr(parsed, "is_Add") or parsed.is_Boolean or parsed.is_Relational:
        return parsed
    if has_double_factorial:  # The parser reads n!! as (n!)!.
        parsed = parsed.replace(is_nested_factorial, lambda outer: factorial2(outer.args[0].args[0]))
    parsed = parsed.replace(is_product, lambda call: Symbol(call.name, real=True) * call.args[0])
    parsed = parsed.replace(is_odd_root, lambda root: real_root(root.base, root.exp.q) ** root.exp.p)
    return parsed.xreplace({Symbol("i", real=True): I})


def equal(gold: Any, answer: Any) -> bool:
    from math_verify import verify
    from sympy import Eq, Expr

    if isinstance(gold, Eq) and isinstance(answer, Eq):
        return are_proportional(gold, answer)
    are_expressions = isinstance(gold, Expr) and isinstance(answer, Expr)
    if are_expressions:
        difference = gold.doit() - answer.doit()
        if difference.is_zero is not None:  # Math-Verify would take a tiny difference for none.
            return bool(difference.is_zero)
    if verify(gold, answer, allow_set_relation_comp=True, timeout_seconds=None):
        return True
    # Math-Verify does not simplify when one side is a lone number or symbol.
    return are_expressions and difference.simplify() == 0


def are_proportional(*equations: Any) -> bool:
    """Math-Verify takes any two equations that it cannot solve for the same one."""
    first, second = ((equation.lhs - equation.rhs).doit().as_numer_denom()[0] for equation in equations)
    ratio = (first / second).simplify()
    return bool(first.free_symbols and ratio.is_number and ratio.is_finite and ratio != 0)


def limit_memory() -> None:
    """Linux enforces the address-space limit; macOS does not, so there the peak is polled."""
    import resource

    def check_peak(*_: object) -> None:
        if resource.getrusage(resource.RUSAGE_SELF).ru_maxrss > MEMORY_BYTES:
            os._exit(1)

    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_AS, (MEMORY_BYTES, MEMORY_BYTES))
    if sys.platform == "darwin":
        signal.signal(signal.SIGVTALRM, check_peak)
        signal.setitimer(signal.ITIMER_VIRTUAL, 0.02, 0.02)


def limit_cpu(seconds: float) -> None:
    """Unhandled, this timer ends the process, even inside one long multiplication."""
    if sys.platform != "win32":
        signal.signal(signal.SIGPROF, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGPROF])
        signal.setitimer(signal.ITIMER_PROF, seconds)


def compare(request: str, replies: TextIO) -> bool:
    sides = []
    for latex in json.loads(request):
        sides.append(parse(latex))
        if getattr(sides[-1], "is_commutative", False):  # An expression. SymPy caches the result.
            sides[-1].doit()
        print(".", end="", file=replies, flush=True)
    return equal(*sides)


def serve(requests: TextIO, replies: TextIO) -> None:
    for request in requests:
        if request.isspace():
            print("alive", file=replies, flush=True)
            continue
        limit_cpu(CPU_SECONDS)
        faulthandler.dump_traceback_later(STALL_SECONDS, exit=True)
        try:
            verdict = compare(request, replies)
        except MemoryError:
            return
        except Exception:  # The parser raises plain Exception for what it cannot read.
            verdict = False
        faulthandler.cancel_dump_traceback_later()
        limit_cpu(0)
        print(verdict, file=replies, flush=True)


def fork_workers(parent: socket.socket) -> None:
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # The kernel reaps them.
    while descriptors := socket.recv_fds(parent, 1, 1)[1]:
        with socket.socket(fileno=descriptors[0]) as connection:
            if os.fork() == 0:
                try:
                    parent.close()
                    limit_memory()
                    serve(connection.makefile("r"), connection.makefile("w"))
                finally:
                    os._exit(0)


def main() -> None:
    replies, sys.stdout = sys.stdout, sys.stderr
    sys.path += json.loads(sys.argv[1])
    gc.disable()  # Imports make no garbage, and a frozen heap stays shared after a fork.
    try:
        equal(parse(r"\frac{\sqrt{8}}{x+1}"), parse(r"2\sqrt{2}(x+1)^{-1}"))  # Loads what every worker will need.
    except Exception as error:
        print(repr(error), file=replies, flush=True)
        return
    gc.freeze()
    gc.enable()
    print("ready", file=replies, flush=True)
    if sys.platform == "win32":
        serve(sys.stdin, replies)
    else:
        fork_workers(socket.socket(fileno=sys.stdin.fileno()))


if __name__ == "__main__":
    main()
