"""Compare answers from an event loop."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

from .choice import ChoiceAnswer
from .json_answer import JsonAnswer
from .kind import AnswerKind
from .label import LabelAnswer
from .maths import MathAnswer
from .model_answer import ModelAnswer
from .text import TextAnswer
from .tool_call import ToolCallAnswer

_NEVER_BLOCK = (ChoiceAnswer, JsonAnswer, LabelAnswer, ModelAnswer, TextAnswer)


async def amatches(kind: AnswerKind, gold: str, answer: str) -> bool:
    """`kind.matches`, in a thread only when it might block."""
    # Types are compared exactly: a subclass may have a slow or different `matches`.
    if type(kind.otherwise if type(kind) is ToolCallAnswer else kind) in _NEVER_BLOCK:
        return kind.matches(gold, answer)
    if type(kind) is not MathAnswer:
        return gold == answer or await asyncio.to_thread(kind.matches, gold, answer)
    if (verdict := kind.immediate_verdict(gold, answer)) is not None:
        return verdict
    # A thread of its own: waiting for algebra must not fill the loop's shared pool.
    thread = ThreadPoolExecutor(1)
    waiting = thread.submit(kind.matches, gold, answer)
    thread.shutdown(wait=False)
    return await asyncio.wrap_future(waiting)
