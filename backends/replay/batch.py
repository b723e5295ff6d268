"""The output of OpenAI's Batch API and of `vllm run-batch`. The prompts are in the batch's request file."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from ..errors import InputError
from .lines import Line, Row, first_row, lines
from .recorded import Prompt, RecordedChain, RecordedProblem
from .replies import chains_in


def is_request(row: Row) -> bool:
    return "custom_id" in row and isinstance(row.get("body"), dict)


def is_output(row: Row) -> bool:
    return "custom_id" in row and "response" in row and not isinstance(row["response"], str | list)


def read_batch(path: Path, requests_path: Path | None) -> Iterator[RecordedProblem]:
    """In the order of the requests, since outputs come in any. A request with no output is a failed chain."""
    requests, outputs = _paired(path, requests_path)
    if not outputs:
        raise InputError(f"{path} holds a batch's requests; name its output file instead")
    for id, request in requests.items():
        output = outputs.get(id)
        yield RecordedProblem((output or request).place, _prompt(request), partial(_chains, request, output))


def dataset_rows(path: Path) -> Iterator[tuple[str, Row]]:
    """One for each different prompt."""
    seen: set[str] = set()
    for id, request in _paired(path, None)[0].items():
        if (prompt := _prompt(request)).text not in seen:
            seen.add(prompt.text)
            conversation = {"messages": prompt.messages} if prompt.messages else {}
            yield request.place, {"id": id, "question": prompt.text, **conversation}


def _paired(path: Path, requests_path: Path | None) -> tuple[dict[str, Line], dict[str, Line]]:
    """The requests and the outputs, by `custom_id`."""
    requests, outputs = _by_id(path)
    if requests_path or not requests:
        requests = _by_id(requests_path or _requests_beside(path, set(outputs)))[0]
    for id, output in outputs.items():
        if id not in requests:
            raise output.fault(f"{requests_path or path} has no request with the custom_id {id!r}")
    return requests, outputs


def _by_id(path: Path) -> tuple[dict[str, Line], dict[str, Line]]:
    """A file may hold both kinds. Where a failed request was sent again, the output that succeeded stands."""
    requests: dict[str, Line] = {}
    outputs: dict[str, Line] = {}
    for line in lines(path):
        if not (is_request(row := line.row) or is_output(row)):
            raise line.fault("neither a batch's request nor its output")
        id, kind = str(row["custom_id"]), requests if is_request(row) else outputs
        if id not in kind or (kind is outputs and _failure(kind[id].row)):
            kind[id] = line
        elif kind is requests or not _failure(row):
            raise line.fault(f"the custom_id {id!r} was used before, in {kind[id].place}")
    return requests, outputs


def _requests_beside(path: Path, ids: set[str]) -> Path:
    files = (other for other in sorted(path.parent.glob("*.json*")) if is_request(first_row(other)))
    found = [other for other in files if ids <= {str(line.row.get("custom_id")) for line in lines(other)}]
    if len(found) != 1:
        cause = f"{' and '.join(other.name for other in found[:2])} both fit" if found else "none in its folder fits"
        raise InputError(
            f"{path} is a batch's output, whose prompts are in the request file, and {cause}; "
            "name it with generator.requests=FILE, and as the dataset"
        )
    return found[0]


def _prompt(request: Line) -> Prompt:
    body = request.row["body"]
    if not (prompt := Prompt.of(body.get("messages") or body.get("input") or body.get("prompt"))):
        raise request.fault("the request has no messages, input or prompt as text")
    return prompt


def _chains(request: Line, output: Line | None) -> list[RecordedChain]:
    if failure := _failure(output.row) if output else "the batch has no output for it":
        count = request.row["body"].get("n")
        return [RecordedChain.failed(failure)] * (count if isinstance(count, int) else 1)
    assert output
    try:
        return chains_in(output.row["response"]["body"])
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise output.fault("the body is not a chat completion, a completion or a response") from error


def _failure(output: Row) -> str | None:
    response = output["response"] if isinstance(output["response"], dict) else {}
    body, status = response.get("body"), response.get("status_code", 200)
    error = output.get("error") or (body.get("error") if isinstance(body, dict) else None)
    while isinstance(error, dict) and (inner := error.get("message") or error.get("error")):
        error = inner
    if error:
        return str(error)
    return None if body and str(status) == "200" else f"status {status}, with no reply"
