"""Beam search, DVTS and particle filtering."""

import random
from collections import Counter

import pytest
from forking import Words
from hypothesis import given, settings
from hypothesis import strategies as st

from orchestrator import Candidate, Orchestrator
from orchestrator.backends import Chunk
from orchestrator.records.lineage import Lineage, Turn
from orchestrator.strategies import DVTS, Beam, Particle

BASE = Orchestrator(Words(), prm=Words(), sampling={"max_tokens": 12})


@pytest.mark.parametrize("kind", [Beam, DVTS, Particle])
@settings(max_examples=25)
@given(k=st.integers(1, 9), seed=st.integers(0, 99), vote=st.booleans(), max_steps=st.integers(1, 5))
def test_every_finished_chain_is_scored_and_arrival_changes_nothing(kind, k, seed, vote, max_steps):
    strategy = kind(separator="\n", vote=vote, max_steps=max_steps)
    one, other = (BASE.replace(generator=Words(at), strategy=strategy, k=k, seed=seed).solve("Q") for at in (0, 1))
    assert (one.selected, one.text, one.usage) == (other.selected, other.text, other.usage)
    finished = [chain for chain in one.candidates if chain.is_eligible]
    assert len(finished) <= k and all(len(chain.step_scores) == len(chain.steps) for chain in finished)
    assert max(Counter(chain.depth for chain in one.candidates).values()) == k
    assert max(chain.depth for chain in one.candidates) <= max_steps
    assert one.usage.evaluator_calls <= len({chain.text for chain in one.candidates})
    assert (one.winner in finished) == bool(finished)
    if finished and not vote:
        assert one.winner.scores["prm"] == max(chain.scores["prm"] for chain in finished)


def prefixes(*rows):
    """From (root, text, reward) rows, best first; a text that ends in ! has finished."""
    chains = []
    for root, text, reward in rows:
        chains.append(Candidate(root, scores={"prm": reward}, lineage=Lineage((Turn(root),))))
        chains[-1].extend(Chunk(text))
        chains[-1].finish_reason = "stop" if text.endswith("!") else "paused"
    return chains


def allotted(strategy, chains, places, seed=0):
    return {chain.index: count for chain, count in strategy.allot(chains, places, random.Random(seed)).items()}


def test_a_beam_keeps_the_best_distinct_prefixes():
    chains = prefixes((0, "x!", 1), (1, "a", 0.9), (2, "a", 0.9), (3, "b", 0.5), (4, "c", 0.1))
    assert allotted(Beam(), chains, 7) == {1: 4, 3: 3}


def test_each_tree_keeps_its_own_best_and_ends_when_that_finishes():
    chains = prefixes((4, "x!", 1), (1, "a", 0.9), (0, "b", 0.8), (5, "c", 0.7), (3, "d", 0.2), (2, "e", 0.1))
    assert allotted(DVTS(width=2), chains, 5) == {1: 2, 3: 2}


@given(st.integers(0, 99))
def test_particles_follow_the_reward_but_do_not_collapse_early(seed):
    assert allotted(Particle(), prefixes((0, "a", 0.5), (1, "b", 0.25), (2, "c", 0.25)), 4, seed) == {0: 2, 1: 1, 2: 1}
    lopsided = prefixes((0, "a", 0.99), *((at, str(at), 0.001) for at in range(1, 8)))
    assert len(allotted(Particle(), lopsided, 8, seed)) >= 4
