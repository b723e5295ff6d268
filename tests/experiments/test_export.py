"""`orchestrator export`."""

import csv
import json
import tracemalloc
from pathlib import Path

import pytest
from experiments.kit import rows
from pyarrow import json as arrow_json
from pyarrow import parquet

from orchestrator.cli import main
from orchestrator.experiments import run
from orchestrator.experiments.export import export, formats

ODD = '=HYPERLINK("x")\r\n\x00é\ud83d \\boxed{-1}'
POOL = [
    ("Mixed?", "-1", [ODD, "\\boxed{2}", "\\boxed{-1}", "\\boxed{-1}", "No idea", "Cut at \\boxed{-1}"]),
    ("All wrong?", "7", ["\\boxed{2}"] * 6),
    ("Ungraded?", None, ["\\boxed{3}", "So \\boxed{4}", "\\boxed{4}", "\\boxed{4}", "\\boxed{5}", "\\boxed{4}"]),
]
SETTINGS = ["generator=replay:pool.jsonl", "store=null", "answer.instruction=Box it.", "system=Be brief."]


def asked(question):
    return [{"role": "system", "content": "Be brief."}, {"role": "user", "content": f"{question}\n\nBox it."}]


def said(text):
    return [{"role": "assistant", "content": text.replace("\ud83d", "\ufffd")}]


@pytest.fixture(scope="module")
def sweep(tmp_path_factory):
    folder = tmp_path_factory.mktemp("export")
    with pytest.MonkeyPatch.context() as patch, (folder / "pool.jsonl").open("w") as file:
        for question, gold, texts in POOL:
            endings = ["length" if text.startswith("Cut") else "stop" for text in texts]
            chains = [
                {"text": t, "token_logprobs": [-0.5, -1], "finish_reason": e}
                for t, e in zip(texts, endings, strict=True)
            ]
            row = {"question": question, "answer": gold, "subject": "@algebra", "tokens": "few", "candidates": chains}
            print(json.dumps(row), file=file, flush=True)
        patch.chdir(folder)
        run([*SETTINGS, "strategy=sc,shortest", "output=runs"], sweep=True)
    for results in (found := sorted(folder.glob("runs/*/results.jsonl"))):  # a released run kept a lone surrogate
        results.write_text(results.read_text().replace("\\\\ud83d", "\\ud83d"))
    return [results.parent for results in found]


def test_every_format_holds_the_same_row_for_each_chain(sweep, tmp_path, capsys):
    for suffix in ("parquet", "jsonl", "csv"):
        assert main(["export", str(sweep[0]), "-o", str(tmp_path / "new" / f"a.{suffix}"), "--tokens"]) == 0
    assert capsys.readouterr().out.count("Wrote 18 rows") == 3
    table = parquet.read_table(tmp_path / "new/a.parquet").to_pylist()
    assert arrow_json.read_json(tmp_path / "new/a.jsonl").to_pylist() == table
    assert table[0] == {
        **{"run": str(sweep[0]), "id": "1", "question": "Mixed?", "gold": "-1", "chain": 0, "selected": True},
        **{"forced": False, "text": said(ODD)[0]["content"], "answer": "-1", "correct": True, "finish_reason": "stop"},
        **{"tokens": 2, "error": None, "parent": None, "step_scores": None, "reasoning_logprob": -1.5},
        **{"subject": "@algebra", "dataset_tokens": "few", "token_texts": None, "token_logprobs": [-0.5, -1]},
        **{
            name: table[0][name] for name in rows(sweep[0])[0]["candidates"][0]["scores"] if name != "reasoning_logprob"
        },
    }
    assert [row["correct"] for row in table[:6] + table[-1:]] == [True, False, True, True, False, False, None]
    with (tmp_path / "new/a.csv").open(encoding="utf-8-sig", newline="") as file:
        cells = list(csv.DictReader(file))
    assert [row["text"] for row in cells] == ["'" * row["text"].startswith("=") + row["text"] for row in table]
    assert [cells[0][name] for name in ("gold", "subject", "token_logprobs")] == ["-1", "'@algebra", "[-0.5, -1.0]"]


def test_an_export_replays(sweep, tmp_path):
    export(sweep[0], tmp_path / "a.jsonl", tokens=True)
    [again] = run([f"generator=replay:{tmp_path}/a.jsonl", "strategy=sc", "store=null", f"output={tmp_path}/again"])
    outcomes = [[(row["gold"], row["selected"], row["correct"]) for row in rows(f)] for f in (sweep[0], again)]
    assert outcomes[0] == outcomes[1]


@pytest.mark.parametrize("suffix", ["jsonl", "parquet"])
def test_training_data_has_whole_right_chains_each_once(sweep, tmp_path, suffix):
    def exported(folders, shape):
        export(folders, path := tmp_path / f"{shape}.{suffix}", shape)
        return (arrow_json.read_json if suffix == "jsonl" else parquet.read_table)(path).to_pylist()

    right = [{"prompt": asked("Mixed?"), "completion": said(text)} for text in (ODD, "\\boxed{-1}")]
    assert exported(sweep[0], "sft") == [*right, {"prompt": asked("Ungraded?"), "completion": said("So \\boxed{4}")}]
    pair = {"prompt": asked("Mixed?"), "chosen": said(ODD), "rejected": said("\\boxed{2}")}
    assert exported(sweep[0].parent, "dpo") == [pair]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["{run}", "-o", "{tmp}/a.xlsx"], "must end in one of"),
        (["{run}", "-o", "{tmp}/a.csv", "--as", "sft"], ".jsonl or .parquet"),
        (["{run}", "-o", "{run}/results.jsonl"], "a run's own file"),
        (["{run}", "-o", "{run}/results.jsonl/a.csv"], "cannot export to"),
        (["{tmp}", "-o", "{tmp}/a.csv"], "there is no run in"),
    ],
)
def test_bad_arguments_get_one_line(sweep, tmp_path, capsys, arguments, message):
    assert main(["export", *(word.format(run=sweep[0], tmp=tmp_path) for word in arguments)]) == 1
    [line] = capsys.readouterr().err.splitlines()
    assert message in line and not list(tmp_path.iterdir())


def copy_of(folder, to, lines):
    to.mkdir()
    (to / "run.json").write_bytes((folder / "run.json").read_bytes())
    (to / "results.jsonl").write_text("".join(json.dumps(row) + "\n" for row in lines))
    return to


@pytest.mark.parametrize("name", ["a.jsonl", "a.parquet"])
def test_a_failed_export_leaves_the_earlier_file(sweep, tmp_path, capsys, name):
    mixed, wrong, _ = rows(sweep[0])
    (tmp_path / name).write_text("earlier")
    damaged = copy_of(sweep[0], tmp_path / "damaged", [mixed, wrong | {"candidates": [{"text": "?"}]}])
    for folder in (copy_of(sweep[0], tmp_path / "wrong", [wrong]), damaged):
        assert main(["export", str(folder), "-o", str(tmp_path / name), "--as", "dpo"]) == 1
    empty, broken = capsys.readouterr().err.splitlines()
    assert "both a right and a wrong chain" in empty and "problem 2" in broken
    assert [path.read_text() for path in tmp_path.iterdir() if path.is_file()] == ["earlier"]


@pytest.mark.parametrize("name", ["a.jsonl", "a.parquet", "a.csv"])
def test_memory_does_not_grow_with_the_run(sweep, tmp_path, monkeypatch, name):
    monkeypatch.setattr(formats, "_ROW_GROUP_BYTES", 2**16)
    row = rows(sweep[0])[0]
    chain = row["candidates"][1] | {"text": "word " * 4000}
    folder = copy_of(sweep[0], tmp_path / "long", (row | {"id": str(n), "candidates": [chain]} for n in range(200)))
    export(sweep[0], tmp_path / name)  # imports what it needs
    tracemalloc.start()
    count = export(folder, tmp_path / name)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == 200 and peak < Path(folder / "results.jsonl").stat().st_size / 5
    assert name != "a.parquet" or parquet.read_table(tmp_path / name)["text"].to_pylist() == [chain["text"]] * 200
