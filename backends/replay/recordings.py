"""The replay file: one JSON line per problem, indexed once and then read a line at a time."""

import codecs
import unicodedata
from collections.abc import Iterator
from hashlib import blake2b
from pathlib import Path
from typing import Annotated, Self

from pydantic import BaseModel, Field, ValidationError, field_validator, model_validator

from ..errors import ConfigError, InputError
from ..types import Chunk, FinishReason

_CENSORED = -9999.0
_ROUNDING = 1e-4  # how far above zero a recorded log-prob may lie

Finite = Annotated[float, Field(allow_inf_nan=False)]
LogProb = Annotated[float, Field(gt=_CENSORED, le=_ROUNDING)]


class RecordedChain(BaseModel):
    text: str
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

    def to_chunk(self) -> Chunk:
        return Chunk(
            self.text,
            self.token_logprobs or (),
            self.finish_reason,
            self.tokens or 0,
            confidences=self.token_confidences or (),
            certainties=self.token_certainties or (),
        )


class RecordedProblem(BaseModel):
    question: str
    candidates: Annotated[list[RecordedChain], Field(min_length=1)]


class Recordings:
    def __init__(self, path: str) -> None:
        self.path = Path(path).expanduser()
        self.fields: set[str] = set()  # those that any chain has
        self._lines: dict[bytes, tuple[int, int]] = {}  # question's key -> line number and offset
        for number, offset, line in self._scan():
            problem = self._parse(number, line)
            self.fields.update(name for chain in problem.candidates for name, value in chain if value is not None)
            first, _ = self._lines.setdefault(_key(problem.question), (number, offset))
            if first != number and self.find(problem.question).candidates != problem.candidates:
                raise InputError(f"{self.path}: lines {first} and {number} hold other chains for the same question")
        if not self._lines:
            raise InputError(f"{self.path} holds no problems")

    def find(self, question: str) -> RecordedProblem:
        if (place := self._lines.get(_key(question))) is None:
            raise InputError(f"{self.path} has no chains for the question {question[:60]!r}")
        with self.path.open("rb") as file:
            file.seek(place[1])
            problem = self._parse(place[0], file.readline())
        if _key(problem.question) != _key(question):
            raise ConfigError(f"{self.path} changed while it was in use")
        return problem

    def _scan(self) -> Iterator[tuple[int, int, bytes]]:
        try:
            with self.path.open("rb") as file:
                for number, line in enumerate(file, 1):
                    if line.removeprefix(codecs.BOM_UTF8).strip():
                        yield number, file.tell() - len(line), line
        except OSError as error:
            raise ConfigError(f"cannot read {self.path}: {error.strerror}") from error

    def _parse(self, number: int, line: bytes) -> RecordedProblem:
        try:
            return RecordedProblem.model_validate_json(line.decode("utf-8-sig"))
        except UnicodeDecodeError as error:
            raise InputError(f"{self.path}, line {number}: not UTF-8; save the file as UTF-8") from error
        except ValidationError as error:
            fault = error.errors()[0]
            where = ".".join(map(str, fault["loc"])) or "expected one JSON object per line"
            raise InputError(f"{self.path}, line {number}: {where}: {fault['msg']}") from error


def _key(question: str) -> bytes:
    text = unicodedata.normalize("NFC", question.replace("\r\n", "\n").strip())
    return blake2b(text.encode(errors="surrogatepass"), digest_size=16).digest()
