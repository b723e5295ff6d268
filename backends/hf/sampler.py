"""From logits to tokens and their raw log-probs."""

import math
from collections.abc import Callable, Sequence
from functools import partial

import torch
from torch import Tensor
from torch.nn.functional import pad

from ..types import TOP_LOGPROBS
from .sequences import ChainSeq, Reading, ScoreSeq, Seq, Work

Noise = Callable[[int], bytes]  # gives so many random bytes
_LIKELY_NUCLEUS = 256  # tokens; the whole vocabulary is sorted only when top-p reaches past these


def read_logits(works: Sequence[Work], logits: Tensor) -> dict[Seq, list[Reading]]:
    """`logits` has one row per wanted position. Chains sample there; scores look their targets up."""
    logprobs = logits.log_softmax(-1, dtype=torch.float32)
    rows = [(work.seq, at) for work in works for at in work.wanted]
    targets = [seq.targets[at] if isinstance(seq, ScoreSeq) else (0, 0) for seq, at in rows]
    tokens = torch.tensor(targets, device=logits.device)
    alike: dict[tuple[float, float, int], dict[int, Noise]] = {}
    for row, (seq, at) in enumerate(rows):
        if isinstance(seq, ChainSeq):
            settings = seq.sampling.temperature, seq.sampling.top_p, seq.sampling.top_k
            alike.setdefault(settings, {})[row] = partial(seq.noise, at)
    allowed = _constrained(logprobs, rows)
    for settings, streams in alike.items():
        own = allowed if len(streams) == len(rows) else allowed[list(streams)]
        tokens[list(streams), 0] = sample(own, list(streams.values()), *settings)

    picked = logprobs.gather(1, tokens)
    if picked.isnan().any():
        raise FloatingPointError("its logits are not numbers; try dtype=float32 or bfloat16")
    statistics = _statistics(logprobs) if any(work.seq.statistics for work in works) else [()] * len(rows)
    readings: dict[Seq, list[Reading]] = {}
    for (seq, _), token, pair, extra in zip(rows, tokens[:, 0].tolist(), picked.tolist(), statistics, strict=True):
        readings.setdefault(seq, []).append(Reading(token, *pair, *(extra if seq.statistics else ())))
    return readings


def _constrained(logprobs: Tensor, rows: Sequence[tuple[Seq, int]]) -> Tensor:
    """A copy to sample from, without the tokens that a chain's response format forbids. What is reported stays raw."""
    chains = {seq for seq, _ in rows if isinstance(seq, ChainSeq)}
    masks: dict[tuple[Seq, int], bytes] = {
        (seq, at): mask
        for seq in chains
        if seq.constraint
        for at, mask in zip(seq.wanted, seq.constraint.masks(seq.ids, seq.num_accepted), strict=False)
    }
    if not masks:
        return logprobs
    size = logprobs.shape[1]  # a model may have more rows than its tokenizer has tokens
    is_allowed = bytearray().join(masks.get(row, b"\1" * size)[:size].ljust(size, b"\0") for row in rows)
    is_forbidden = torch.frombuffer(is_allowed, dtype=torch.uint8).view(-1, size).to(logprobs.device) == 0
    return logprobs.masked_fill(is_forbidden, -math.inf)


def sample(logprobs: Tensor, streams: Sequence[Noise], temperature: float, top_p: float, top_k: int) -> Tensor:
    """An exponential race among blocks of the vocabulary, then another among the winning block's tokens.

    One race over all tokens needs too much noise. Inverting the cumulative distribution needs least, but there the
    rounding that varies with the batch moves every boundary, and changes a token far more often.
    """
    if temperature == 0:
        return logprobs.argmax(-1)
    weights = (logprobs - logprobs.amax(-1, keepdim=True)).div_(max(temperature, 1e-30)).exp_()
    if top_k or top_p < 1:
        weights.masked_fill_(weights < _least_kept(weights, top_p, top_k), 0)
    rows, size = weights.shape
    side = math.isqrt(size - 1) + 1
    blocks = pad(weights, (0, side * side - size)).view(rows, side, side)
    bits = torch.frombuffer(bytearray().join(stream(8 * side) for stream in streams), dtype=torch.int32)
    times = -(((bits.to(weights.device) & 0x7FFFFF) + 0.5) / 2**23).log().view(rows, 2, side)
    block = (blocks.sum(-1) / times[:, 0]).argmax(-1)
    return block * side + (blocks[range(rows), block] / times[:, 1]).argmax(-1)


def _least_kept(weights: Tensor, top_p: float, top_k: int) -> Tensor:
    """The weight of the last token that top-k, then top-p, keeps."""
    top = weights.topk(min(top_k or _LIKELY_NUCLEUS, weights.shape[1])).values
    mass = top_p * (top if top_k else weights).sum(-1, keepdim=True)
    if not top_k and (top.sum(-1, keepdim=True) < mass).any():
        top = weights.sort(descending=True).values
    last = torch.searchsorted(top.cumsum(-1), mass) if top_p < 1 else torch.full_like(mass, top_k).long()
    return top.gather(1, last.clamp_(max=top.shape[1] - 1))


def _statistics(logprobs: Tensor) -> list[tuple[float, ...]]:
    confidences = -logprobs.topk(min(TOP_LOGPROBS, logprobs.shape[1])).values.mean(-1)
    certainties = -logprobs.mean(-1) - math.log(logprobs.shape[1])
    return list(zip(confidences.tolist(), certainties.tolist(), strict=True))
