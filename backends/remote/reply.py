"""One attempt's reply in OpenAI's chat format, streamed or whole, turned into chunks."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from ..errors import BackendError, FilteredError, OrchestratorError
from ..thinking import THINK_CLOSE, THINK_OPEN
from ..types import Chunk, FinishReason, Request, Spend, ToolCall
from .faults import TransientError
from .logprobs import Audit, align, confidence, top_values
from .prices import Price

Event = Mapping[str, Any]

CHARACTERS_PER_TOKEN = 4
_ENDINGS: dict[str, FinishReason] = {
    **dict.fromkeys(("stop", "tool_calls", "function_call", "eos", "eos_token", "end_turn", "stop_sequence"), "stop"),
    **dict.fromkeys(("length", "max_tokens", "model_length"), "length"),
}


def billed(usage: Event, price: Price | None, estimated: bool = False) -> Spend:
    """From a provider's own count. Its own price, where it names one, beats the table's."""
    prompt, generated = usage["prompt_tokens"], usage.get("completion_tokens") or 0
    cached = (usage.get("prompt_tokens_details") or {}).get("cached_tokens") or 0
    cost = usage.get("cost")
    if not isinstance(cost, int | float) or (price and price.is_users):
        cost = price.of(prompt, generated, cached) if price else None
    return Spend(prompt, generated, cost, estimated)


class Reply:
    def __init__(
        self, request: Request, name: str, price: Price | None, prompt_tokens: int, strict: bool = True
    ) -> None:
        """`prompt_tokens` is an estimate. Unless `strict`, unsound log-probs are withdrawn, not an error."""
        self._strict, self._texts = strict, list[str]()
        self._name, self._price, self._prompt_tokens = name, price, prompt_tokens
        self._statistics = request.statistics
        self._audit = Audit(name) if request.logprobs or request.statistics else None
        self._usage: Event | None = None
        self._ending: str | None = None
        self._calls: dict[object, list[str]] = {}  # name, arguments, id
        self._is_thinking = False
        self._unaligned = ""  # text that came ahead of its tokens
        self._tokens = self._characters = 0

    @property
    def spend(self) -> Spend:
        """Estimated until the reply has ended with the provider's count."""
        if self._usage:
            return billed(self._usage, self._price, estimated=not self._ending)
        generated = self._tokens if self._audit else max(self._tokens, self._characters // CHARACTERS_PER_TOKEN)
        cost = self._price.of(self._prompt_tokens, generated) if self._price else None
        return Spend(self._prompt_tokens, generated, cost, estimated=True)

    def read(self, events: Iterable[Event]) -> Chunk:
        """Events that arrived together make one chunk."""
        try:
            return self._read(events)
        except (AttributeError, KeyError, TypeError) as error:
            raise BackendError(f"{self._name} sent a reply that is not in OpenAI's chat format") from error

    def finish(self) -> Chunk:
        """The last chunk, once the server has nothing more to send."""
        if self._ending == "content_filter":
            raise FilteredError(f"{self._name} stopped the reply with its content filter")
        if self._ending not in _ENDINGS:
            raise TransientError(f"the reply of {self._name} ended with {self._ending or 'no finish reason'}")
        chunk = Chunk(THINK_CLOSE if self._is_thinking and self._calls else "", finish_reason=_ENDINGS[self._ending])
        if chunk.finish_reason == "stop":
            chunk.tool_calls = [ToolCall(name, arguments or "{}", id) for name, arguments, id in self._calls.values()]
        usage = self._usage or {}
        generated = usage.get("completion_tokens")
        if self._audit:
            reasoning = (usage.get("completion_tokens_details") or {}).get("reasoning_tokens") or 0
            try:
                chunk.censored = self._audit.close(generated, reasoning, bool(self._calls))
                return chunk
            except OrchestratorError as error:
                self._withdraw(chunk, error)
        chunk.tokens = max(self.spend.generated_tokens - self._tokens, 0)
        return chunk

    def _withdraw(self, chunk: Chunk, error: OrchestratorError) -> None:
        """Makes `chunk` begin the chain again, with the same text and no log-probs."""
        if self._strict:
            raise error
        chunk.text, chunk.restart = "".join(self._texts) + chunk.text, True
        self._audit, self._tokens, self._characters = None, 0, len(chunk.text)

    def _read(self, events: Iterable[Event]) -> Chunk:
        parts: list[str] = []
        entries: list[Event] = []
        tags = bare = 0
        for event in events:
            if (usage := event.get("usage")) and usage.get("prompt_tokens"):
                self._usage = usage
            if not (choices := event.get("choices")):
                continue
            choice = choices[0]
            delta = choice.get("delta") or choice.get("message") or {}
            text = delta.get("content") or ""
            if self._is_thinking or not text or len(delta) > 1:
                text, added = self._with_the_rest(delta, text)
                tags += added
            if text:
                parts.append(text)
            if self._audit:
                logprobs = choice.get("logprobs") or {}
                own = [*(logprobs.get("reasoning_content") or ()), *(logprobs.get("content") or ())]
                entries += own
                bare += bool(text and not own)
                self._audit.is_whole = "delta" not in choice
            self._ending = choice.get("finish_reason") or self._ending
        chunk = Chunk("".join(parts), tokens=len(parts))
        if self._audit:
            try:
                self._add_logprobs(chunk, entries, self._audit, tags, bare)
                self._texts.append(chunk.text)
            except OrchestratorError as error:
                self._withdraw(chunk, error)
                self._tokens = chunk.tokens
                return chunk
        self._tokens += chunk.tokens
        self._characters += len(chunk.text)
        return chunk

    def _with_the_rest(self, delta: Event, text: str) -> tuple[str, int]:
        """Notes tool calls and puts thinking inline. Also says how many characters of tags that took."""
        self._note_calls(delta.get("tool_calls") or ())
        text = text or delta.get("refusal") or ""
        thought = delta.get("reasoning") or delta.get("reasoning_content") or ""
        opening = THINK_OPEN if thought and not self._is_thinking else ""
        closing = THINK_CLOSE if text and (thought or self._is_thinking) else ""
        self._is_thinking = bool(thought or self._is_thinking) and not text
        return opening + thought + closing + text, len(opening + closing)

    def _note_calls(self, parts: Sequence[Event]) -> None:
        for part in parts:
            key = part.get("id") or len(self._calls) if part.get("index") is None else part["index"]
            call, function = self._calls.setdefault(key, ["", "", ""]), part.get("function") or {}
            call[0] = call[0] or function.get("name") or ""
            call[1] += function.get("arguments") or ""
            call[2] = call[2] or part.get("id") or ""

    def _add_logprobs(self, chunk: Chunk, entries: Sequence[Event], audit: Audit, tags: int, bare: int) -> None:
        chunk.logprobs, tokens, chunk.censored = audit.read(entries, chunk.text, tags, bare)
        chunk.tokens = len(tokens)
        self._unaligned += chunk.text
        if tokens:
            chunk.pieces, self._unaligned = align(self._unaligned, tokens), ""
        if self._statistics:
            chunk.confidences = [confidence(top_values(entry), self._name) for entry in entries]
