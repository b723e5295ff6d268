"""What the loop and the strategies rely on. Each check names the capabilities that it tests."""

import asyncio
import math
from collections.abc import Callable, Coroutine, Sequence
from contextlib import aclosing
from typing import Any, NamedTuple

from ..backends import Capability, ChoiceRequest, Continuation, Message, Origin, ScoreRequest, StepRequest, choose
from .trial import MAX_TOKENS, Trial, expect

Run = Callable[[Trial], Coroutine[Any, Any, None]]
_NOISE = 0.25  # nats; half precision and batching move a log-prob, but by less than any fault does


class Check(NamedTuple):
    name: str
    needs: frozenset[Capability]
    run: Run


CHECKS: list[Check] = []


def check(*needs: Capability) -> Callable[[Run], Run]:
    def register(run: Run) -> Run:
        CHECKS.append(Check(run.__name__.replace("_", " "), frozenset(needs), run))
        return run

    return register


def _are_logprobs(values: Sequence[float]) -> bool:
    return bool(values) and all(-9999 < value <= 1e-3 for value in values)


@check()
async def has_the_methods_it_claims(trial: Trial) -> None:
    methods = {Capability.GENERATE: "stream", Capability.SCORE: "score", Capability.STEPS: "score_steps"}
    claimed = [method for capability, method in methods.items() if trial.can(capability)]
    expect(claimed, "it neither generates nor scores")
    for method in claimed:
        expect(hasattr(trial.backend, method), f"it has no {method}")


@check(Capability.GENERATE)
async def only_the_last_chunk_finishes(trial: Trial) -> None:
    chunks = await trial.chunks()
    expect(chunks and chunks[-1].finish_reason in ("stop", "length"), "the stream ended without stop or length")
    expect(not any(chunk.finish_reason for chunk in chunks[:-1]), "chunks follow the finish reason")
    expect(any(chunk.text for chunk in chunks), "the chain has no text")
    for chunk in chunks:
        lengths = {len(values) for values in (chunk.logprobs, chunk.pieces, chunk.confidences, chunk.certainties)}
        expect(lengths <= {0, chunk.num_tokens}, "a per-token sequence does not have one entry per token")
    spent = [chunk.spend.generated_tokens for chunk in chunks if chunk.spend]
    expect(not spent or spent[-1] >= chunks[-1].num_tokens + (len(chunks) > 2), "spend is not a running total")


@check(Capability.GENERATE, Capability.LOGPROBS)
async def every_token_has_a_logprob(trial: Trial) -> None:
    chain = await trial.chain()
    expect(_are_logprobs(chain.token_logprobs), "log-probs are missing, positive or not finite")
    expect(len(chain.token_logprobs) == chain.tokens, "some tokens have no log-prob")
    expect(any(chain.token_logprobs), "every log-prob is zero")


@check(Capability.JUDGE)
async def the_token_limit_ends_a_chain_as_length(trial: Trial) -> None:
    chain = await trial.chain(messages=(Message("user", "Write a very long essay on the history of Rome."),))
    expect(chain.finish_reason == "length", f"the finish reason is {chain.finish_reason}")
    expect(0 < chain.tokens <= MAX_TOKENS, f"the chain has {chain.tokens} tokens, with a limit of {MAX_TOKENS}")


@check(Capability.JUDGE)
async def other_seeds_give_other_chains(trial: Trial) -> None:
    chains = await asyncio.gather(*(trial.chain(temperature=1.0, seed=seed) for seed in range(3)))
    expect(len({chain.text for chain in chains}) > 1, "three seeds gave one chain")


@check(Capability.GENERATE, Capability.REPRODUCE)
async def a_seed_gives_the_same_chain_in_any_company(trial: Trial) -> None:
    alone = await trial.chain(seed=7)
    _, beside = await asyncio.gather(trial.chain(seed=8), trial.chain(seed=7))
    expect(alone.text == beside.text, "the same seed gave two chains")


@check(Capability.JUDGE, Capability.LOGPROBS)
async def logprobs_do_not_depend_on_temperature(trial: Trial) -> None:
    """Near temperature 0 the likeliest token is drawn, and its tempered log-prob would be 0."""
    cold, colder = await asyncio.gather(trial.chain(temperature=0.02), trial.chain(temperature=0.0))
    expect(abs(cold.token_logprobs[0] - colder.token_logprobs[0]) < _NOISE, "the first log-prob moved")
    expect(cold.logprob < -0.05 * math.sqrt(cold.tokens), "at a low temperature the log-probs vanish")


@check(Capability.GENERATE)
async def a_closed_stream_leaves_the_backend_usable(trial: Trial) -> None:
    async def hang_up() -> None:
        async with aclosing(trial.backend.stream(trial.request(max_tokens=256))) as stream:
            await anext(stream)

    await asyncio.gather(*(hang_up() for _ in range(3)))
    cancelled = asyncio.create_task(trial.chain(max_tokens=256))
    await asyncio.sleep(0.01)
    cancelled.cancel()
    await asyncio.gather(cancelled, return_exceptions=True)
    expect((await trial.chain()).finish_reason, "the next chain did not finish")


@check(Capability.GENERATE, Capability.CONFIDENCES)
async def every_token_has_a_confidence(trial: Trial) -> None:
    chain = await trial.chain(statistics=True)
    expect(len(chain.token_confidences) == chain.tokens, "some tokens have no confidence")
    expect(all(0 < value < math.inf for value in chain.token_confidences), "a confidence is not a positive number")


@check(Capability.JUDGE, Capability.PREFIX)
async def a_prefix_is_continued_and_not_repeated(trial: Trial) -> None:
    chain = await trial.chain(temperature=0.0, prefix="Counting: 11, 12, 13, 14,")
    expect("15" in chain.text and "Counting" not in chain.text, f"the count went on as {chain.text!r}")


@check(Capability.GENERATE, Capability.FORK)
async def a_chain_goes_on_from_its_token_ids(trial: Trial) -> None:
    whole = await trial.chain(temperature=0.0, token_ids=True)
    expect(len(whole.token_ids) == len(whole.token_texts) == whole.tokens, "some tokens have no id or no text")
    start = Continuation((tuple(whole.token_ids[:2]),), "".join(whole.token_texts[:2]))
    rest = await trial.chain(temperature=0.0, token_ids=True, continuation=start)
    expect(rest.token_ids[:2] == whole.token_ids[2:4], f"{start.text!r} went on as {rest.text!r}")


@check(Capability.GENERATE, Capability.PRICE)
async def a_chain_has_a_cost(trial: Trial) -> None:
    spend = (await trial.chain()).spend
    expect(spend.cost is not None and spend.prompt_tokens and spend.generated_tokens, f"it reported {spend}")


@check(Capability.SCORE)
async def a_score_is_the_same_in_any_company(trial: Trial) -> None:
    alone = await trial.score("12")
    beside, _ = await asyncio.gather(trial.score("12"), trial.score("A longer text, scored at the same time."))
    expect(_are_logprobs(alone.logprobs), "log-probs are missing, positive or not finite")
    expect(abs(sum(alone.logprobs) - sum(beside.logprobs)) < _NOISE, "the same text got two scores")


@check(Capability.JUDGE, Capability.SCORE, Capability.LOGPROBS)
async def scoring_a_chain_gives_its_own_logprobs_and_a_terminator(trial: Trial) -> None:
    chain = await trial.chain(temperature=0.0)
    scored = await trial.score(chain.text)
    pairs = list(zip(chain.token_logprobs, scored.logprobs, strict=False))[:4]  # later text may tokenise otherwise
    expect(all(abs(first - second) < _NOISE for first, second in pairs), f"generated against scored: {pairs}")
    expect(len((await trial.score("1")).logprobs) > 1, "the token that ends the turn is not scored")


@check(Capability.JUDGE, Capability.SCORE)
async def a_choice_agrees_with_scoring_both_options(trial: Trial) -> None:
    asked = (Message("user", "Is ice cold? Say Yes or No."),)
    turns = (*asked, Message("assistant", "Yes"), Message("user", "Is fire?"), Message("assistant", "Yes"))
    shares = (await choose(trial.backend, ChoiceRequest(turns, ("Yes", "No")))).values
    expect(len(shares) == 2, "there is not one value for each assistant turn")
    for share, context in zip(shares, (asked, turns[:3]), strict=True):
        yes, no = [(await trial.backend.score(ScoreRequest(context, text))).logprobs[0] for text in ("Yes", "No")]
        expect(abs(share - 1 / (1 + math.exp(no - yes))) < _NOISE / 4, f"{share} is not the first option's share")


@check(Capability.STEPS)
async def step_scores_lie_between_0_and_1(trial: Trial) -> None:
    request = StepRequest(trial.question, ("First, 2 + 2 = 4.", "So it is 4."), Origin(trial.question, 0))
    values = (await trial.backend.score_steps(request)).values
    expect(values and all(0 <= value <= 1 for value in values), f"the scores are {values}")
