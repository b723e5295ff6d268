"""One attempt's reply in OpenAI's chat format, streamed or whole, turned into chunks."""

from collections.abc import Mapping, Sequence
from typing import Any

from ..errors import BackendError, FilteredError, OrchestratorError
from ..thinking import THINK_CLOSE, THINK_OPEN
from ..types import Chunk, FinishReason, Request, Spend
from .faults import UnfinishedError
from .logprobs import Audit, Experience, align, confidence, entries_of, top_values
from .prices import Price
from .state import FIELDS, Gathered
from .text import SurrogateJoiner
from .usage import Meter

Event = Mapping[str, Any]

UNSEEN = "unseen"  # a delta's field for text that is generated and not yet delivered
_ENDINGS: dict[str, FinishReason] = {
    **dict.fromkeys(("stop", "eos", "eos_token", "end_turn", "stop_sequence", "refusal"), "stop"),
    **dict.fromkeys(("tool_calls", "function_call", "tool_use"), "stop"),
    **dict.fromkeys(("length", "max_tokens", "model_length", "model_context_window_exceeded"), "length"),
}
_QUOTED_CLOSE = THINK_CLOSE.replace(">", " >")  # for thinking that spells the tag, and goes on
_FILTERED = ("content_filter", "safety", "recitation", "prohibited_content", "blocklist", "sensitive")


class Reply:
    def __init__(
        self,
        request: Request,
        name: str,
        price: Price | None,
        prompt_tokens: int,
        strict: bool = True,
        experience: Experience | None = None,
    ) -> None:
        """`prompt_tokens` is an estimate. Unless `strict`, unsound log-probs are withdrawn, not an error."""
        self._request, self._name, self._strict = request, name, strict
        wants_logprobs = request.logprobs or request.statistics
        self._audit = Audit(name, request, experience or Experience()) if wants_logprobs else None
        self.meter = Meter(price, prompt_tokens)
        self.ending: str | None = None
        self.marks: dict[str, Any] = {}  # which model answered
        self._gathered, self._joiner = Gathered(), SurrogateJoiner()
        self._texts: list[str] = []
        self._is_thinking = self._has_spoken = self._is_refusal = False
        self._thought = ""  # the end of the thinking so far
        self._unaligned = ""  # text that came ahead of its tokens
        self._tokens = 0  # in the chunks so far

    @property
    def spend(self) -> Spend:
        """Estimated until the reply has ended with the provider's count."""
        return self.meter.spend(has_ended=bool(self.ending))

    def read(self, events: Sequence[Event]) -> Chunk:
        """Events that arrived together make one chunk."""
        try:
            return self._read(events)
        except (AttributeError, LookupError, TypeError) as error:
            raise BackendError(f"{self._name} sent a reply that is not in OpenAI's chat format") from error

    def finish(self) -> Chunk:
        """The last chunk, once the server has nothing more to send. At the token limit, its last call is partial."""
        ending = str(self.ending).lower()
        if ending.startswith(_FILTERED):
            error = FilteredError(f"{self._name} stopped the reply with its content filter")
            error.code = "content_filter"
            raise error
        if ending not in _ENDINGS:
            raise UnfinishedError(self._name, self.ending)
        calls = self._gathered.calls
        text = self._joiner.feed(THINK_CLOSE if self._is_thinking and calls else "", final=True)
        chunk = Chunk(text, finish_reason=_ENDINGS[ending], tool_calls=calls, provider_state=self._gathered.state)
        chunk.is_refusal = self._is_refusal or ending == "refusal"
        if self._audit:
            try:
                chunk.censored = self._audit.close(self.meter.usage, bool(calls), bool(self._thought))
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
        self._audit, self._tokens = None, 0

    def _read(self, events: Sequence[Event]) -> Chunk:
        parts: list[str] = []
        entries: list[Event] = []
        tags = bare = 0
        for event in events:
            if usage := event.get("usage"):
                self.meter.note_usage(usage)
            if not (choices := event.get("choices")):
                continue
            choice = choices[0]
            delta = choice.get("delta") or choice.get("message") or {}
            text = delta.get("content") or ""
            if self._is_thinking or not text or len(delta) > 1:
                text, added = self._with_the_rest(delta, text)
                tags += added
            else:
                self._has_spoken = self._has_spoken or not text.isspace()
            if text:
                parts.append(text)
            if self._audit:
                own = entries_of(choice, text)
                entries += own
                bare += bool(text and not own)
                self._audit.is_whole = "delta" not in choice
            self.ending = choice.get("finish_reason") or self.ending
        for event in (*events[:2], *events[-1:]):  # Azure's first event names no model
            self.marks |= {name: event[name] for name in ("model", "system_fingerprint") if event.get(name)}
        chunk = Chunk(self._joiner.feed("".join(parts)), tokens=len(parts))
        self.meter.note_text(chunk.text, len(parts), len(entries))
        if self._audit:
            try:
                self._add_logprobs(chunk, entries, self._audit, tags, bare)
                self._texts.append(chunk.text)
            except OrchestratorError as error:
                chunk = Chunk(chunk.text, tokens=len(parts))
                self._withdraw(chunk, error)
        self._tokens += chunk.tokens
        return chunk

    def _with_the_rest(self, delta: Event, text: str) -> tuple[str, int]:
        """Notes tool calls and state, and puts thinking inline. Also says how many characters of tags that took."""
        unseen = "" if FIELDS.isdisjoint(delta) else self._gathered.note(delta)
        if unseen := delta.get(UNSEEN, unseen):
            self.meter.note_text(unseen, pieces=1)
        if refusal := not text and delta.get("refusal"):
            text, self._is_refusal = refusal, True
        name = "reasoning_content" if delta.get("reasoning_content") else "reasoning"
        thought = delta.get(name) or ""
        if thought and self._request.tools:  # only then do providers want it back
            self._gathered.note_thinking(name, thought)
        if thought and self._has_spoken:  # it would be read as part of the reply
            self.meter.note_text(thought, pieces=1)
            thought = ""
        elif thought:
            thought = (self._thought + thought).replace(THINK_CLOSE, _QUOTED_CLOSE)[len(self._thought) :]
            self._thought = (self._thought + thought)[-len(THINK_CLOSE) :]
        self._has_spoken = self._has_spoken or bool(text.strip())
        opening = THINK_OPEN if thought and not self._is_thinking else ""
        closing = THINK_CLOSE if text and (thought or self._is_thinking) else ""
        self._is_thinking = bool(thought or self._is_thinking) and not text
        return opening + thought + closing + text, len(opening + closing)

    def _add_logprobs(self, chunk: Chunk, entries: Sequence[Event], audit: Audit, tags: int, bare: int) -> None:
        chunk.logprobs, tokens, chunk.censored = audit.read(entries, chunk.text, tags, bare)
        chunk.tokens = len(tokens)
        self._unaligned += chunk.text
        if tokens:
            chunk.pieces, self._unaligned = align(self._unaligned, tokens), ""
        if self._request.statistics:
            chunk.confidences = [confidence(top_values(entry), self._name) for entry in entries]
