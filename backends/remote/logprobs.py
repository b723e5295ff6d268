"""Reads a server's log-probs, and refuses those that would rank chains wrongly."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from ..errors import BackendError, NoLogprobsError, OrchestratorError
from ..types import TOP_LOGPROBS, Request
from .usage import Usage

CENSORED = -9999.0  # stands for "outside the top 20"
CENSORED_FLOOR = -20.0  # replaces it where the server lists no other token at that position
ADVICE = "use strategy=sc"

_ROUNDING = 1e-3
_FRAMING_TOKENS = 4  # servers bill the tokens that open and close a turn, and most give no log-prob for them
_THINKING_TAG_TOKENS = 8  # and Ollama none for the tags and line breaks around thinking
_SUSPICIOUS_ZEROS = 4
_UNSOUND_REPLIES = 3  # with not one sound among them, after which the fault is the server's
_PATIENCE = 32  # pieces of text to wait for a first log-prob
_LONGEST_SKIP = 24  # characters that may lie between two tokens, such as a thinking tag


def uncensored(value: float | None, others: Iterable[float | None], name: str) -> tuple[float, bool]:
    """The log-prob to use, and whether it stands in for a withheld one."""
    if value is None or value <= CENSORED:
        return min((other for other in others if other is not None and other > CENSORED), default=CENSORED_FLOOR), True
    if not value <= _ROUNDING:
        raise BackendError(f"{name} gave {value} as a log-prob")
    return min(value, 0.0), False


def confidence(top: Iterable[float | None], name: str) -> float:
    values = sorted((CENSORED_FLOOR if v is None or v <= CENSORED else v for v in top), reverse=True)[:TOP_LOGPROBS]
    if len(values) < 2:
        raise NoLogprobsError(f"{name} gives no top log-probs; use a strategy that needs none, such as picsar or sc")
    return -sum(values) / len(values)


def align(text: str, tokens: Sequence[str]) -> Sequence[str]:
    """`text`, cut into one piece per token. Servers spell end tokens, tags and split characters in their own ways."""
    if len(tokens) == 1:
        return [text]
    if "".join(tokens) == text:
        return tokens
    pieces, start = [], 0
    for token in tokens:
        found = text.find(token, start, start + len(token) + _LONGEST_SKIP) if token else -1
        end = start if found < 0 else found + len(token)
        pieces.append(text[start:end])
        start = end
    pieces[-1] += text[start:]
    return pieces


def entries_of(choice: Mapping[str, Any], text: str) -> Sequence[Mapping[str, Any]]:
    """A choice's log-probs in OpenAI's shape. Together sends parallel lists, or in a stream the number alone."""
    logprobs = choice.get("logprobs")
    if not isinstance(logprobs, dict):
        return [{"token": text, "logprob": logprobs}] if type(logprobs) in (float, int) else ()
    entries: Sequence[Mapping[str, Any]] = logprobs.get("content") or ()
    if not entries and logprobs.get("token_logprobs"):
        pairs = zip(logprobs["tokens"], logprobs["token_logprobs"], strict=False)
        return [{"token": token, "logprob": value} for token, value in pairs]
    return [*thoughts, *entries] if (thoughts := logprobs.get("reasoning_content")) else entries


class Experience:
    """What one backend's replies have shown of its log-probs. A single sound reply outweighs all the others."""

    def __init__(self) -> None:
        self.has_been_sound = self._has_given_none = False
        self._unsound = 0

    @property
    def gives_none(self) -> bool:
        return self._has_given_none and not self.has_been_sound

    def note_none(self, request: Request | None = None) -> None:
        """For any request, or for this one. Only a plain request says anything about the others."""
        if request and (request.tools or request.response_format or request.statistics):
            return
        if request and (request.sampling.thinking or request.sampling.extra):
            return
        self._has_given_none = True

    def unsound(self, message: str) -> OrchestratorError:
        """One chain's failure, until it seems that every chain will fail so."""
        self._unsound += 1
        is_general = self._unsound >= _UNSOUND_REPLIES and not self.has_been_sound
        return (NoLogprobsError if is_general else BackendError)(f"{message}; {ADVICE}")


class Audit:
    """Follows one reply, to tell whether its log-probs cover everything that the model generated."""

    def __init__(self, name: str, request: Request, experience: Experience) -> None:
        self.name, self._request, self._experience = name, request, experience
        self.is_whole = False  # not streamed, so nothing shows which text a log-prob came with
        self.count = self._censored = self._zeros = 0
        self._bare_texts = 0  # pieces of text that came with no log-prob
        self._unspelled = 0  # characters of text, less those of the tokens
        self._split_bytes = 0  # beyond the first of each character

    def read(
        self, entries: Sequence[Mapping[str, Any]], text: str, tags: int, bare: int
    ) -> tuple[list[float], list[str], int]:
        """The log-probs, the tokens, and how many values were censored.

        `tags` characters of `text` are our own, and `bare` of its pieces came with no log-prob.
        """
        values, tokens = [entry["logprob"] for entry in entries], [entry["token"] or "" for entry in entries]
        censored = 0
        for at, value in enumerate(values):
            if value is None or not CENSORED < value <= 0:
                try:
                    values[at], is_censored = uncensored(value, top_values(entries[at]), self.name)
                except BackendError as error:
                    raise self._experience.unsound(str(error)) from None
                censored += is_censored
        self.count += len(values)
        self._censored += censored
        self._zeros += values.count(0)
        self._bare_texts += bare
        if self._bare_texts >= _PATIENCE and not self.count:
            raise self._missing()
        spelled = "".join(tokens)  # some servers spell tokens without their spaces
        self._unspelled += len(text) - text.count(" ") - tags - len(spelled) + spelled.count(" ")
        self._split_bytes += len(text.encode(errors="replace")) - len(text)
        return values, tokens, censored

    def close(self, usage: Usage, called_tools: bool, has_thought: bool) -> int:
        """Raises unless the log-probs are sound. Returns how many tokens, all parts of characters, had none."""
        missing, unsound = usage.generated - self.count, self._experience.unsound
        framing = _FRAMING_TOKENS + _THINKING_TAG_TOKENS * has_thought
        if called_tools and (missing > framing or not self.count):
            raise NoLogprobsError(f"{self.name} gives no log-probs for tool calls; {ADVICE}")
        if self._bare_texts and not self.count:
            raise self._missing()
        if 0 < usage.reasoning <= missing:
            raise NoLogprobsError(
                f"{self.name} gives no log-probs for its {usage.reasoning} reasoning tokens; "
                f"set sampling.thinking=false, or {ADVICE}"
            )
        if missing > framing + self._split_bytes:
            raise unsound(f"{self.name} gave log-probs for only {self.count} of {usage.generated} tokens")
        is_in_doubt = self._bare_texts or (self.is_whole and (not usage.generated or missing > 0))
        if is_in_doubt and self._unspelled > self._split_bytes:
            raise unsound(f"{self.name} gave no log-probs for part of its reply")
        if self.count >= _SUSPICIOUS_ZEROS and self._zeros + self._censored == self.count:
            raise unsound(f"{self.name} gave only zeros or withheld values as log-probs")
        self._experience.has_been_sound |= self.count > self._zeros + self._censored
        return min(max(missing - 1, 0), self._split_bytes)

    def _missing(self) -> NoLogprobsError:
        self._experience.note_none(self._request)
        return NoLogprobsError(f"{self.name} gives no log-probs; {ADVICE}")


def top_values(entry: Mapping[str, Any]) -> list[float | None]:
    return [other["logprob"] for other in entry.get("top_logprobs") or ()]
