"""What counts as an answer to one problem: its tools and response format come before the configured kind."""

import json
from dataclasses import replace

from ..backends import json_schema_of
from ..records.problem import Problem
from .kind import AnswerKind
from .maths import MathAnswer
from .sent_schema import sent_schema
from .text import TextAnswer
from .tool_call import ToolCallAnswer


def expected_kind(problem: Problem, configured: AnswerKind, format_is_enforced: bool) -> AnswerKind:
    """A response format that the generator cannot enforce is asked for in the prompt. Either way it is checked."""
    kind = configured
    if (schema := json_schema_of(problem.response_format)) is not None:
        kind = sent_schema(schema, "response_format", "" if format_is_enforced else _ask_for(schema))
    if problem.tools or problem.tool_choice:
        return ToolCallAnswer(problem.tools, problem.tool_choice, _beside_tools(kind))
    return kind


def without_stock_instruction(kind: AnswerKind) -> AnswerKind:
    """Short text as a chat has it: the messages go to the model as they are, unless the user wrote an instruction."""
    is_stock = isinstance(kind, TextAnswer) and kind.instruction == TextAnswer().instruction
    return replace(kind, instruction="") if is_stock else kind  # type: ignore[type-var]


def allows_free_text(kind: AnswerKind) -> bool:
    if isinstance(kind, ToolCallAnswer):
        return not kind.required and isinstance(kind.otherwise, TextAnswer | MathAnswer)
    return isinstance(kind, TextAnswer)


def _beside_tools(kind: AnswerKind) -> AnswerKind:
    """An agent's reply is not asked to be maths. It has such an answer only if it marks one."""
    if isinstance(kind, MathAnswer) and kind.instruction == MathAnswer().instruction:
        return replace(kind, instruction="", last_number=False)
    return without_stock_instruction(kind)


def _ask_for(schema: object) -> str:
    """Shown only a schema, small models tend to copy it, so an outline of the reply follows."""
    instruction = "Reply only with JSON{schema}"
    match schema:
        case {"properties": {**properties}} if properties:
            outline = ", ".join(f"{json.dumps(key, ensure_ascii=False)}: ..." for key in properties)
            return f"{instruction}\nGive the values, not the schema: {{{outline}}}"
    return instruction
