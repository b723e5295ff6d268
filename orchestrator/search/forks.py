"""From a `Fork` to the candidate that it starts, and to what a backend is told of that."""

from itertools import accumulate

from ..backends import ConfigError, Continuation, Message
from ..records.candidate import Candidate
from ..records.fork import Fork
from ..records.lineage import Lineage, Turn
from ..records.problem import chain_seed, derived_seed


def lineage_of(fork: Fork, seed: int, prompt: tuple[Message, ...]) -> Lineage:
    """Seeds follow from the path of branches. Branch 0 after a parent's last token stays on its random stream."""
    parent = fork.parent
    kept = _num_to_keep(parent, fork.keep) if parent else 0
    turn = Turn(fork.branch, kept, fork.insert, fork.stop, fork.max_tokens or 0)
    if parent is None:
        own_seed = chain_seed(seed, prompt, fork.branch)
        return Lineage((turn,), own_seed, (own_seed, 0))
    own_seed = derived_seed(parent.lineage.seed, fork.branch, kept, fork.insert)
    goes_on = fork.branch == 0 and kept == parent.tokens
    inherited = parent.to_chunk().part(0, kept)
    inherited.finish_reason, inherited.spend, inherited.tool_calls = None, None, ()
    return Lineage(
        (*parent.lineage.path, turn),
        own_seed,
        parent.lineage.stream if goes_on else (own_seed, kept),
        parent.index,
        inherited,
        tuple(end for end in parent.step_ends if end <= len(inherited.text)),
    )


def continuation_of(candidate: Candidate) -> Continuation | None:
    """For a candidate that has not begun its own segment. None where it has nothing to go on from."""
    *earlier, turn = candidate.lineage.path
    if not (turn.kept or turn.insert):
        return None
    if len(candidate.token_ids) != turn.kept:  # a chat route gave no ids, so the text is tokenised again
        return Continuation((candidate.text,), candidate.text, turn.insert, candidate.logprob)
    inserts: dict[int, str] = {}  # by the token that each stands before
    for fork in (*earlier, turn):
        inserts = {at: text for at, text in inserts.items() if at < fork.kept}
        if fork.insert and fork is not turn:
            inserts[fork.kept] = fork.insert
    parts: list[tuple[int, ...] | str] = []
    start = 0
    for at, text in [*inserts.items(), (turn.kept, "")]:
        parts += [tuple(candidate.token_ids[start:at]), text]
        start = at
    seed, began = candidate.lineage.stream
    resumes = (seed, turn.kept - began) if began < turn.kept else None
    return Continuation(tuple(filter(None, parts)), candidate.text, turn.insert, candidate.logprob, resumes)


def _num_to_keep(parent: Candidate, keep: int | None) -> int:
    """At most the tokens that have text: not an end token, nor a stop string that was cut off."""
    if parent.is_live:
        raise ConfigError("the strategy forked a chain that is still being sampled; wait until it has ended")
    most = parent.tokens
    if parent.is_complete and parent.token_texts:
        ends = zip(accumulate(map(len, parent.token_texts)), parent.token_texts, strict=True)
        most = max(
            (count for count, (end, piece) in enumerate(ends, 1) if piece and end <= len(parent.text)), default=0
        )
    return most if keep is None else min(keep, most)
