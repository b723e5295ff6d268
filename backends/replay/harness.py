"""What lm-evaluation-harness writes with `--log_samples`."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from ..types import Chunk
from .lines import Line, Row, lines
from .pools import by_column, prompt_in, texts_in
from .recorded import Prompt, RecordedChain, RecordedProblem


def is_sample(row: Row) -> bool:
    return isinstance(row.get("doc"), dict) and isinstance(row.get("resps"), list)


def read_samples(path: Path) -> Iterator[RecordedProblem]:
    for line, prompt in _samples(path):
        context = _sent(line.row) or "\n".join(texts_in(line.row["doc"]))
        yield RecordedProblem(line.place, prompt, partial(_chains, line), context)


def dataset_rows(path: Path) -> Iterator[tuple[str, Row]]:
    """The `doc`'s columns, or the whole prompt where none is plainly the question; `target` is the gold."""
    for line, prompt in _samples(path):
        sample = line.row
        doc = sample["doc"] if prompt_in(by_column(sample["doc"])) else {"question": prompt.text}
        own = {"id": sample.get("doc_id"), "answer": sample.get("target")}
        yield line.place, {name: value for name, value in doc.items() if name.casefold() not in own} | own


def _samples(path: Path) -> Iterator[tuple[Line, Prompt]]:
    """Each once: the harness repeats a sample for each of the task's filters."""
    seen: set[tuple[str, int]] = set()
    for line in lines(path):
        if not is_sample(sample := line.row):
            raise line.fault("not a sample of lm-evaluation-harness, as the first line is")
        if not (prompt := prompt_in(by_column(sample["doc"])) or Prompt.of(_sent(sample))):
            raise line.fault("the sample has neither a question in its doc nor a prompt in its arguments")
        if (key := (str(sample.get("doc_id")), hash(prompt.text))) not in seen:
            seen.add(key)
            yield line, prompt


def _sent(sample: Row) -> str:
    """The prompt, which is the first argument of the first request."""
    return next(texts_in(sample.get("arguments")), "")


def _chains(line: Line) -> list[RecordedChain]:
    requests = [replies if isinstance(replies, list) else [replies] for replies in line.row["resps"]]
    texts = [text for replies in requests for text in replies]
    if not all(isinstance(text, str) for text in texts):
        raise line.fault("the task scored log-likelihoods and wrote no chains; replay needs a generate_until task")
    return [RecordedChain(Chunk(text, finish_reason="stop")) for text in texts]
