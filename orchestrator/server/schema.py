"""The body of a request, and a chat completion's own fields.

A field is honoured, has no bearing on the reply, or is refused.
"""

from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError
from pydantic_core import from_json

from ..backends import Count, Name
from .errors import ApiError, refusal

# Passed to the backend, unless they have these values, which change nothing.
PROVIDER_FIELDS: dict[str, Any] = {
    "presence_penalty": 0,
    "frequency_penalty": 0,
    "repetition_penalty": 1,
    "min_p": 0,
    "logit_bias": {},
    "reasoning_effort": None,
    "verbosity": "medium",
}

_WITHOUT_BEARING = {"user", "safety_identifier", "metadata", "service_tier", "prediction", "store"}
_WITHOUT_BEARING |= {"prompt_cache_key", "prompt_cache_options", "prompt_cache_retention"}
_AS_IF_ABSENT = {"n": 1, "best_of": 1, "logprobs": False, "top_logprobs": 0, "modalities": ["text"], "echo": False}
_AS_IF_ABSENT |= {"typical_p": 1, "top_a": 0, "repeat_penalty": 1, "length_penalty": 1, "min_tokens": 0}
_AS_IF_ABSENT |= {"ignore_eos": False, "background": False, "max_tokens": -1, "stop": ""}
_SEE_CANDIDATES = "include_candidates returns every chain with its scores"
NO_STATE = "nothing is stored, so send the whole conversation in input"
_ADVICE = {
    "n": f"one reply is chosen from k chains; {_SEE_CANDIDATES}",
    "logprobs": _SEE_CANDIDATES,
    "top_logprobs": _SEE_CANDIDATES,
    "functions": "use tools",
    "function_call": "use tool_choice",
    "previous_response_id": NO_STATE,
    "conversation": NO_STATE,
    "prompt": NO_STATE,
}
# The arguments of transformers' apply_chat_template, which some servers let chat_template_kwargs set.
_NOT_VARIABLES = {"chat_template", "conversation", "messages", "tools", "tokenize", "add_generation_prompt"}
_NOT_VARIABLES |= {"continue_final_message", "padding", "truncation", "max_length", "tokenizer_kwargs", "self"}


def _only_variables(kwargs: dict[str, Any]) -> dict[str, Any]:
    for name in kwargs:
        if name in _NOT_VARIABLES or name.startswith("return_"):
            raise ValueError(f"{name[:40]} is not a variable of the template, and cannot be set")
        if name in ("enable_thinking", "thinking") and not isinstance(kwargs[name], bool):
            raise ValueError(f"{name} should be true or false")
    return kwargs


MOST_TOOLS = 2048
Effort = Annotated[str, Field(pattern=r"^[a-z]{1,16}$")]
Verbosity = Literal["low", "medium", "high"]
Penalty = Annotated[float, Field(ge=-2, le=2)]


class Part(BaseModel):
    """Parts of a request may carry more keys: clients send earlier replies back whole."""

    model_config = ConfigDict(strict=True, extra="allow")


class Called(Part):
    name: Name
    arguments: str


class Call(Part):
    id: str = ""
    function: Called


class Turn(Part):
    role: Literal["system", "developer", "user", "assistant", "tool"]
    content: Any = None
    tool_calls: list[Call] | None = None
    tool_call_id: str | None = None
    name: str | None = None
    function_call: None = None
    audio: None = None


class Function(Part):
    name: Annotated[str, Field(pattern=r"^[\w.-]{1,128}$")]
    description: str | None = None
    parameters: dict[str, Any] | None = None


class Tool(Part):
    type: Literal["function"]
    function: Function


class StreamOptions(Part):
    include_usage: bool | None = None


class Body(BaseModel):
    """The fields that chat completions and responses share."""

    model_config = ConfigDict(strict=True, extra="forbid", allow_inf_nan=False)
    without_bearing: ClassVar[set[str]] = _WITHOUT_BEARING

    model: str = "default"
    stream: bool = False
    stream_options: StreamOptions = StreamOptions()

    temperature: Annotated[float, Field(ge=0, le=2)] | None = None
    top_p: Annotated[float, Field(ge=0, le=1)] | None = None
    top_k: Annotated[int, Field(ge=-1, lt=2**31)] | None = None
    seed: int | None = None
    stop: Annotated[list[Annotated[str, Field(min_length=1, max_length=1000)]], Field(max_length=16)] = []
    presence_penalty: Penalty = 0
    frequency_penalty: Penalty = 0
    repetition_penalty: Annotated[float, Field(gt=0)] = 1
    min_p: Annotated[float, Field(ge=0, le=1)] = 0
    logit_bias: dict[str, Annotated[float, Field(ge=-100, le=100)]] = {}
    chat_template_kwargs: Annotated[dict[str, Any], AfterValidator(_only_variables)] = {}

    tool_choice: Any = None
    parallel_tool_calls: bool = True

    strategy: str | None = None
    k: Count | None = None
    answer: str | None = None
    include_candidates: bool = False

    @classmethod
    def read(cls, body: bytes) -> Self:
        try:
            fields = from_json(body.decode("utf-8-sig"), allow_inf_nan=False, cache_strings="keys")
        except ValueError as error:
            raise ApiError(400, f"the body is not valid JSON in UTF-8: {error}", "invalid_json") from None
        if not isinstance(fields, dict):
            raise ApiError(400, "the body must be a JSON object", "invalid_json")
        fields |= {
            name: int(value) for name, value in fields.items() if isinstance(value, float) and value.is_integer()
        }
        fields = {name: value for name, value in fields.items() if cls._has_bearing(name, value)}
        if isinstance(fields.get("stop"), str):
            fields["stop"] = [fields["stop"]]
        return cls.of(fields)

    @classmethod
    def of(cls, fields: dict[str, Any]) -> Self:
        try:
            return cls.model_validate(fields)
        except ValidationError as error:
            raise _explain(error) from None

    @classmethod
    def _has_bearing(cls, name: str, value: Any) -> bool:
        return value is not None and name not in cls.without_bearing and value != _AS_IF_ABSENT.get(name)


class ChatRequest(Body):
    messages: Annotated[list[Turn], Field(min_length=1)]
    max_tokens: Count | None = None
    max_completion_tokens: Count | None = None
    reasoning_effort: Effort | None = None
    verbosity: Verbosity = "medium"
    tools: Annotated[list[Tool], Field(max_length=MOST_TOOLS)] = []
    response_format: dict[str, Any] | None = None


def _explain(error: ValidationError) -> ApiError:
    fault = error.errors()[0]
    param = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in fault["loc"])[1:101]
    if fault["type"] in ("extra_forbidden", "none_required"):
        advice = f"; {_ADVICE[param]}" if param in _ADVICE else ""
        return refusal(param, f"this server cannot honour the field{advice}", "unsupported_parameter")
    if fault["type"] == "missing":
        return refusal(param, "is required", "missing_required_parameter")
    return refusal(
        param,
        "should be an object"
        if fault["type"] == "model_type"
        else fault["msg"].removeprefix("Input ").removeprefix("Value error, "),
    )
