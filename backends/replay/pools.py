"""Files whose rows hold a question and its chains: our own format, plain lists of completions, and an export."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import AliasChoices, BaseModel, Field, ValidationError, field_validator, model_validator

from ..remote.logprobs import CENSORED
from ..types import Chunk, FinishReason
from .lines import Line, Row, lines
from .recorded import Prompt, RecordedChain, RecordedProblem

_ONE_CHAIN = ("completion", "response", "generation", "text")
CHAIN_COLUMNS = (
    *("candidates", "completions", "responses", "generations", "outputs", "samples", "solutions"),
    *_ONE_CHAIN,
    *("output", "code"),
)
"""The columns in which a list is a row's chains."""
_QUESTIONS = ("question", "problem", "prompt", "instruction", "input", "query", "messages")
_BESIDE_CHAINS = {"finish_reason": "finish_reason", "finish_reasons": "finish_reason", "completion_tokens": "tokens"}
_ROUNDING = 1e-4  # how far above zero a recorded log-prob may lie

Finite = Annotated[float, Field(allow_inf_nan=False)]
LogProb = Annotated[float, Field(gt=CENSORED, le=_ROUNDING)]


class _Chain(BaseModel):
    text: Annotated[str, Field(validation_alias=AliasChoices("text", "content", *_ONE_CHAIN))]
    finish_reason: FinishReason = "stop"
    tokens: Annotated[int, Field(ge=0)] | None = None
    token_logprobs: list[LogProb] | None = None
    token_confidences: list[Finite] | None = None
    token_certainties: list[Finite] | None = None
    answer_logprob: LogProb | None = None
    step_scores: list[Annotated[float, Field(ge=0, le=1)]] | None = None

    @field_validator("finish_reason", mode="before")
    @classmethod
    def _null_is_absent(cls, value: object) -> object:
        return "stop" if value is None else value

    @model_validator(mode="after")
    def _one_entry_per_token(self) -> Self:
        lists = (self.token_logprobs, self.token_confidences, self.token_certainties)
        if self.token_logprobs and self.tokens not in (None, len(self.token_logprobs)):
            raise ValueError(f"tokens is {self.tokens}, but there are {len(self.token_logprobs)} token_logprobs")
        if any(values and len(values) != len(self.token_logprobs or ()) for values in lists):
            raise ValueError("token_confidences and token_certainties need one entry for each of token_logprobs")
        return self

    def recorded(self) -> RecordedChain:
        chunk = Chunk(
            self.text,
            self.token_logprobs or (),
            self.finish_reason,
            self.tokens or 0,
            confidences=self.token_confidences or (),
            certainties=self.token_certainties or (),
        )
        return RecordedChain(chunk, self.answer_logprob, self.step_scores or ())


def read_pool(path: Path) -> Iterator[RecordedProblem]:
    """A row with a list of chains counts once, however often it is repeated."""
    seen: set[int] = set()
    for line in lines(path):
        row = by_column(line.row)
        if not (prompt := prompt_in(row)):
            raise line.fault(f"no question; expected one of {', '.join(_QUESTIONS)}, and found {_listing(row)}")
        column = _chain_column(line, row)
        if not (line.checksum in seen and isinstance(row[column], list)):
            seen.update(filter(None, [line.checksum]))
            others = [value for name, value in row.items() if name not in CHAIN_COLUMNS]
            yield RecordedProblem(line.place, prompt, partial(_chains, line, column), "\n".join(texts_in(others)))


def by_column(row: Row) -> Row:
    return {name.strip().casefold(): value for name, value in row.items()}


def prompt_in(row: Row) -> Prompt | None:
    return next(filter(None, (Prompt.of(row.get(name)) for name in _QUESTIONS)), None)


def texts_in(value: Any) -> Iterator[str]:
    """Every text and whole number, at any depth."""
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from texts_in(item)
    elif isinstance(value, str | int):
        yield str(value)


def _chain_column(line: Line, row: Row) -> str:
    listed = [name for name in CHAIN_COLUMNS if isinstance(row.get(name), list)]
    if not (found := listed or [name for name in _ONE_CHAIN if isinstance(row.get(name), str)]):
        raise line.fault(f"no chains; expected a list under candidates or completions, and found {_listing(row)}")
    return found[0]


def _chains(line: Line, column: str) -> list[RecordedChain]:
    row = by_column(line.row)
    if not isinstance(items := row[column], list):
        return [_chain(line, row, ())]
    beside = {field: row[name] for name, field in _BESIDE_CHAINS.items() if isinstance(row.get(name), list)}
    if uneven := [field for field, values in beside.items() if len(values) != len(items)]:
        raise line.fault(f"there are {len(items)} {column}, but {len(beside[uneven[0]])} values of {uneven[0]}")
    chains = []
    for at, item in enumerate(items):
        fields = {field: values[at] for field, values in beside.items()}
        fields |= item if isinstance(item, dict) else {"text": item}
        chains.append(RecordedChain.failed("it is null") if item is None else _chain(line, fields, (column, at)))
    return chains


def _chain(line: Line, fields: Row, where: tuple[str | int, ...]) -> RecordedChain:
    try:
        return _Chain.model_validate(fields).recorded()
    except ValidationError as error:
        fault = error.errors()[0]
        raise line.fault(f"{'.'.join(map(str, (*where, *fault['loc']))) or 'its chain'}: {fault['msg']}") from error


def _listing(row: Row) -> str:
    return ", ".join(repr(name[:40]) for name in list(row)[:12]) or "no keys"
