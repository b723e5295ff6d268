"""A chain by token ids, at a server's completions route, so that a fork goes on from exactly its parent's tokens."""

from collections.abc import AsyncGenerator, Iterable, Sequence
from contextlib import aclosing

from ...chat.format import ChatFormat
from ...errors import BackendError, ConfigError
from ...types import TOP_LOGPROBS, Chunk, Request, Spend
from ..base import Remote
from ..bodies import Body, merged, sampling_fields, users_fields
from ..faults import UnfinishedError
from ..logprobs import confidence, top_values, uncensored
from ..reply import Event
from ..servers import ServerProfile

Token = tuple[int, float | None, Iterable[float | None]]  # its id, its log-prob, and the top log-probs at its place


class Completions:
    def __init__(self, backend: Remote, server: ServerProfile, chat: ChatFormat, stream: bool) -> None:
        self._backend, self._server, self._chat, self._stream = backend, server, chat, stream

    def sample(self, request: Request, prompt: list[int], limit: int) -> AsyncGenerator[Chunk, None]:
        own = {
            "model": self._backend.model,
            "prompt": prompt,
            "max_tokens": limit,
            "logprobs": TOP_LOGPROBS if request.statistics else 1,
            "return_token_ids": True,
            "stop_token_ids": sorted(self._chat.end_ids),
        }
        body = merged(
            {**self._server.always, **sampling_fields(request, self._stream), **own}, users_fields(request.sampling)
        )
        body = {name: value for name, value in body.items() if name not in self._backend.omit}
        return self._backend.caller.stream(lambda: self._attempt(body, limit, request.statistics), len(prompt) + limit)

    async def _attempt(self, body: Body, limit: int, statistics: bool) -> AsyncGenerator[Chunk, None]:
        name, generated, ending = self._backend.name, 0, None
        async with aclosing(self._backend.send(body)) as batches:
            async for events in batches:
                try:
                    choices = [event["choices"][0] for event in events if event.get("choices")]
                    tokens = [token for choice in choices for token in self._tokens(choice)]
                    chunk = self._chunk(tokens[: limit - generated], statistics)
                except ConfigError:
                    raise
                except (AttributeError, LookupError, TypeError, ValueError) as error:
                    raise BackendError(f"{name} sent a reply that is not in the completions format") from error
                ending = next((choice["finish_reason"] for choice in choices if choice.get("finish_reason")), ending)
                generated += len(tokens)
                chunk.spend = self._spend(len(body["prompt"]), generated, estimated=not ending)
                yield chunk
                if generated > limit:  # the server ignores it
                    ending = "length"
                    break
        if ending not in ("stop", "length"):
            raise UnfinishedError(name, ending)
        yield Chunk(finish_reason=ending, spend=self._spend(len(body["prompt"]), generated, estimated=False))

    def _tokens(self, choice: Event) -> Sequence[Token]:
        logprobs = choice.get("logprobs") or {}
        if "content" in logprobs:  # llama-server
            return [token for entry in logprobs["content"] for token in self._of_entry(entry)]
        if choice.get("text") and not choice.get("token_ids"):
            raise ConfigError(f"{self._backend.name} does not say which tokens it sampled; use a newer version of it")
        values = logprobs.get("token_logprobs") or []
        tops = [(top or {}).values() for top in logprobs.get("top_logprobs") or [None] * len(values)]
        return list(zip(choice.get("token_ids") or (), values, tops, strict=True))

    def _of_entry(self, entry: Event) -> list[Token]:
        """Of a character split over tokens llama-server gives only the last, so the others are found from the text."""
        spelled = bytes(entry["bytes"]).decode(errors="replace")
        is_split = self._chat.tokenizer.decode([entry["id"]]).startswith("\ufffd") and "\ufffd" not in spelled
        ids = self._chat.reply_ids([spelled]) if is_split else [entry["id"]]
        tops = top_values(entry)
        return [*((token, 0.0, tops) for token in ids[:-1]), (ids[-1], entry["logprob"], tops)]

    def _chunk(self, tokens: Sequence[Token], statistics: bool) -> Chunk:
        name = self._backend.name
        read = [uncensored(value, top if statistics else (), name) for _, value, top in tokens]
        return Chunk(
            token_ids=[token for token, _, _ in tokens],
            logprobs=[value for value, _ in read],
            confidences=[confidence(top, name) for _, _, top in tokens if statistics],
            censored=sum(is_censored for _, is_censored in read),
        )

    def _spend(self, prompt_tokens: int, generated: int, estimated: bool) -> Spend:
        return Spend(prompt_tokens, generated, self._backend.price(prompt_tokens, generated), estimated)
