"""The body of a request for a response, and the chat completion request that it amounts to."""

from typing import Annotated, Any, ClassVar, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from ...backends import Count
from ..completion import Json
from ..errors import refusal
from ..schema import MOST_TOOLS, Body, ChatRequest, Effort, Function, Verbosity
from .items import messages_of


class _Kind(BaseModel):
    type: Literal["function"]


class FunctionTool(Function, _Kind):
    """Its type is checked first, so that a built-in tool is refused as such."""


class Reasoning(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid")

    effort: Effort | None = None
    summary: str | None = None  # the whole of the thinking is returned
    generate_summary: str | None = None
    context: str | None = None  # all the thinking that is sent back is passed on
    mode: Literal["standard"] | None = None


class Text(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid")

    format: Json | None = None
    verbosity: Verbosity | None = None


def _as_items(value: Any) -> Any:
    return [{"role": "user", "content": value}] if isinstance(value, str) else value


class ResponseRequest(Body):
    # There are no built-in tools to limit, and a prompt that is too long is an error that says so.
    without_bearing: ClassVar[set[str]] = Body.without_bearing | {"max_tool_calls", "truncation"}

    input: Annotated[list[Json], BeforeValidator(_as_items)] = []  # noqa: RUF012
    instructions: str | None = None
    max_output_tokens: Count | None = None
    reasoning: Reasoning = Reasoning()
    text: Text = Text()
    tools: Annotated[list[FunctionTool], Field(max_length=MOST_TOOLS)] = []  # noqa: RUF012
    include: list[str] = []  # noqa: RUF012

    def as_chat(self) -> ChatRequest:
        if "message.output_text.logprobs" in self.include:
            raise refusal("include", "this server cannot return logprobs", "unsupported_parameter")
        if not (self.input or self.instructions):
            raise refusal("input", "is required", "missing_required_parameter")
        system = [{"role": "system", "content": self.instructions}] if self.instructions else []
        functions = [tool.model_dump(include={"name", "description", "parameters", "strict"}) for tool in self.tools]
        renamed = {
            "messages": system + messages_of(self.input),
            "max_completion_tokens": self.max_output_tokens,
            "reasoning_effort": self.reasoning.effort,
            "verbosity": self.text.verbosity,
            "tools": [{"type": "function", "function": function} for function in functions],
            "tool_choice": _tool_choice(self.tool_choice),
            "response_format": _response_format(self.text.format),
        }
        shared = self.model_dump(include=set(Body.model_fields), exclude_unset=True)
        return ChatRequest.of(shared | {name: value for name, value in renamed.items() if value})


def _tool_choice(choice: Any) -> Any:
    match choice:
        case None | str():
            return choice
        case {"type": "function", "name": name}:
            return {"type": "function", "function": {"name": name}}
        case {"type": "allowed_tools", "mode": mode, "tools": [*tools]}:
            return {"type": "allowed_tools", "allowed_tools": {"mode": mode, "tools": list(map(_tool_choice, tools))}}
    raise refusal("tool_choice", "should be auto, none, required, a function or allowed_tools", "unsupported_parameter")


def _response_format(wanted: Json | None) -> Json | None:
    match wanted:
        case None | {"type": "text"}:
            return None
        case {"type": "json_object"}:
            return wanted
        case {"type": "json_schema"}:
            return {"type": "json_schema", "json_schema": {key: wanted[key] for key in wanted if key != "type"}}
    raise refusal("text.format", "should have the type text, json_object or json_schema")
