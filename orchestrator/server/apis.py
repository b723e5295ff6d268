"""OpenAI's two APIs. Each request is worked on as a chat completion, and its API gives the reply its shape."""

from collections.abc import Iterable
from typing import Protocol

from .completion import Json, chunks
from .errors import ApiError
from .responses.reply import events, response
from .responses.request import ResponseRequest
from .schema import ChatRequest


class Api(Protocol):
    request: ChatRequest

    def __init__(self, body: bytes) -> None: ...

    def reply(self, completion: Json) -> Json: ...

    def events(self, completion: Json) -> Iterable[Json | str]:
        """The reply as a stream."""

    @staticmethod
    def failure(error: ApiError) -> Json:
        """The event that ends a stream which has already begun."""


class ChatCompletions:
    def __init__(self, body: bytes) -> None:
        self.request = ChatRequest.read(body)

    def reply(self, completion: Json) -> Json:
        return completion

    def events(self, completion: Json) -> Iterable[Json | str]:
        return [*chunks(completion, bool(self.request.stream_options.include_usage)), "[DONE]"]

    @staticmethod
    def failure(error: ApiError) -> Json:
        return error.body


class Responses:
    def __init__(self, body: bytes) -> None:
        self.sent = ResponseRequest.read(body)
        self.request = self.sent.as_chat()

    def reply(self, completion: Json) -> Json:
        return response(self.sent, completion)

    def events(self, completion: Json) -> Iterable[Json | str]:
        return events(self.reply(completion))

    @staticmethod
    def failure(error: ApiError) -> Json:
        """The API's event has these fields at its top, but OpenAI's client raises only on an `error` object."""
        return {**error.body["error"], **error.body, "type": "error", "sequence_number": 0}
