"""Generated sums of several steps: a training set that needs no download."""

import random
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import islice

from ..answers import AnswerKind, MathAnswer
from ..backends import Count, options
from ..datasets import Dataset, Example

_INSTRUCTION = "Complete this sentence: The answer is"
LARGEST = 29  # of any running total


@options
class Arithmetic(Dataset):
    operations: Count = 1  # in each sum
    seed: int = 0  # of the sums
    max_tokens: Count | None = None  # the default of sampling.max_tokens in training

    def __post_init__(self) -> None:
        if self.path or self.hub:
            raise ValueError("these problems are generated; to read your own, add dataset=file or dataset=hub")

    @property
    def label(self) -> str:
        return self.name or "arithmetic"

    @property
    def kind(self) -> AnswerKind:
        """The smallest models never write a box, and would earn no reward."""
        return MathAnswer(instruction=_INSTRUCTION)

    @cached_property
    def examples(self) -> Sequence[Example]:
        count = self.limit or 1000
        golds = {question: total for question, _, total in islice(sums(self.seed, self.operations), 10 * count)}
        return [Example(str(at), q, str(gold)) for at, (q, gold) in enumerate(islice(golds.items(), count), 1)]


def sums(seed: int, operations: int) -> Iterator[tuple[str, list[str], int]]:
    """An endless supply, with repeats: the question, its worked steps and its answer."""
    draw = random.Random(seed)
    while True:
        total = draw.randint(1, LARGEST)
        question, steps = f"What is {total}", []
        for _ in range(operations):
            change = draw.choice([n for n in range(-9, 10) if n and 0 <= total + n <= LARGEST])
            term = f" {'+' if change > 0 else '-'} {abs(change)}"
            question += term
            steps.append(f"{total}{term} = {total + change}")
            total += change
        yield f"{question}?", steps, total
