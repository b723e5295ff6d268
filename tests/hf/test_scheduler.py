"""The scheduler and the slot pool, with a list standing in for the cache's memory."""

from hypothesis import given
from hypothesis import strategies as st

from orchestrator.backends import Request, Sampling, Steering
from orchestrator.backends.hf.scheduler import Limits, Scheduler
from orchestrator.backends.hf.sequences import ChainSeq, Reading, ScoreSeq


def chain(prompt, length=5, steering=None, may_fork=False):
    request = Request((), Sampling(), token_ids=may_fork, steering=steering or Steering())
    return ChainSeq(list(prompt), request, length, ())


def scheduler_of(seqs, chains=4, tokens=64, slots=999, drafts=False):
    scheduler = Scheduler(Limits(chains, tokens, slots, packed=True, pauses=True, drafts=drafts))
    scheduler.seqs += seqs
    return scheduler


def next_token(ids):
    """A model that mostly repeats itself, and depends on everything it has read."""
    return (len(ids) + (hash(tuple(ids)) % 4 == 0)) % 2


def advance(step):
    readings = {}
    for seq, _, _, wanted in step:
        for at in wanted:
            reading = Reading(next_token(seq.ids[: at + 1]), -1.0 - seq.slots[at] % 3 * 9, 0.0)
            readings.setdefault(seq, []).append(reading)
    for seq, own in readings.items():
        if not seq.is_finished:
            seq.take(own)


prompts = st.lists(st.integers(0, 1), min_size=1, max_size=12)


@given(
    problems=st.lists(st.tuples(prompts, st.integers(1, 4), st.integers(1, 18), st.booleans()), min_size=1, max_size=5),
    scores=st.lists(prompts, max_size=3),
    limits=st.tuples(st.integers(1, 6), st.integers(1, 16), st.integers(30, 70), st.booleans()),
    cancels=st.dictionaries(st.integers(0, 30), st.integers(0, 30), max_size=4),
)
def test_every_sequence_ends_reads_only_its_own_tokens_and_returns_its_slots(problems, scores, limits, cancels):
    seqs = [ScoreSeq([*ids, 0], {len(ids): (0, 0)}) for ids in scores]
    for prompt, k, length, best_first in problems:
        steering = Steering(best_first=best_first)
        seqs += [chain(prompt, length, steering, may_fork=k % 2) for _ in range(k)]
    scheduler, memory = scheduler_of(seqs, *limits), [None] * limits[2]
    for number in range(5000):
        if not (step := scheduler.next_step()):
            break
        assert sum(work.end - work.start for work in step) <= limits[1]
        for seq, start, end, _ in step:
            for at in range(start, end):
                memory[seq.slots[at]] = seq.ids[: at + 1]
        for seq, _, end, _ in step:
            assert [memory[slot] for slot in seq.slots[:end]] == [seq.ids[: at + 1] for at in range(end)]
        if number in cancels:
            seqs[cancels[number] % len(seqs)].is_finished = True
        advance(step)
    assert not scheduler.seqs
    for seq in seqs[len(scores) :]:
        written = range(seq.num_prompt_tokens, seq.num_accepted)
        assert [seq.ids[at] for at in written] == [next_token(seq.ids[:at]) for at in written]
        assert len(written) == seq.limit or (cancels and len(written) < seq.limit)
    while scheduler.pool.drop_kept():
        pass
    assert scheduler.pool.num_free == scheduler.pool.capacity and scheduler.pool.num_used == 0


def test_a_prompt_is_prefilled_once_for_its_chains_even_those_that_come_later():
    scheduler = scheduler_of([chain(range(30), 1) for _ in range(4)])
    step = scheduler.next_step()
    assert [work.end - work.start for work in step] == [30, 1, 1, 1]
    advance(step)
    assert scheduler.next_step() == []
    scheduler.seqs.append(chain(range(30)))
    assert scheduler.next_step()[0].start == 29


def test_scores_go_first_then_each_problems_best_chain_and_the_floor_frees_the_rest():
    one, two = Steering(best_first=True), Steering(best_first=True, floor=-5)
    seqs = [chain([1], steering=steering) for steering in (one, one, two, two, two)]
    for seq, logprob in zip(seqs, [-3, -1, -9, -4, -2], strict=True):
        seq.logprob = logprob
    score = ScoreSeq([2, 3], {1: (3, 3)})
    assert [work.seq for work in scheduler_of([*seqs, score], chains=2).next_step()] == [score, seqs[1], seqs[4]]
    assert seqs[2].outputs.get_nowait() == ([], "pruned")


def test_a_chain_far_behind_its_problems_best_waits_until_that_one_falls_back():
    steering = Steering(best_first=True)
    scheduler = scheduler_of(seqs := [chain([1], steering=steering) for _ in range(3)])
    advance(scheduler.next_step())
    for seq, logprob in zip(seqs, [-20, -27, -28], strict=True):
        seq.logprob = logprob
    advance(step := scheduler.next_step())
    assert [work.seq for work in step] == seqs[:2]
    seqs[0].logprob, seqs[1].logprob = -21, -27
    assert [work.seq for work in scheduler.next_step()] == seqs


def test_a_sequence_beyond_the_whole_cache_fails_with_the_setting_to_change():
    scheduler = scheduler_of([seq := chain(range(8), 50)], slots=10)
    while step := scheduler.next_step():
        advance(step)
    assert "cache_gb" in str(seq.outputs.get_nowait())


def test_a_chain_is_drafted_from_its_own_problem_only_and_never_past_its_limit():
    def drafted(steering, length):
        scheduler.seqs = [seq := chain(range(20, 30), length, steering)]
        scheduler.pool.grow(seq.slots, seq.ids, 9)
        scheduler.next_step()
        return seq.ids[10:]

    scheduler = scheduler_of([first := chain(range(40))], drafts=True)
    for _ in range(2):
        advance(scheduler.next_step())
    assert drafted(first.steering, 50)[:4] == [30, 31, 32, 33]
    assert drafted(first.steering, 3) == [30, 31]
    assert drafted(Steering(), 50) == []
