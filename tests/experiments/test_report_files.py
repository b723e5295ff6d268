"""The command, and the files it writes. Text that models and users wrote must stay text in each."""

import csv
import errno
import io
import re
from contextlib import redirect_stdout
from xml.etree import ElementTree

import pytest
from experiments.report_runs import (
    amend,
    chain,
    failed,
    few_orders,  # noqa: F401
    record,
    rewrite,
    sweep,
    trained,
    training_config,
)
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from rich.console import Console

from orchestrator.backends import InputError
from orchestrator.cli import main
from orchestrator.cli.report import _print_table
from orchestrator.experiments.report import Report, charts, formats
from orchestrator.experiments.report.document import Column, Section, Table
from orchestrator.experiments.report.statistics import Estimate

ANSWERS = ["=1+1", "@SUM(A1)", "-2+3", "-5", "caf\u00e9"]
NAME = "[red]a_b & 50% $x$ \x1b[2J"


def read_csv(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def section_with(text):
    return [Section("T", "S", [Table("runs", "T", [{Column("A"): text, Column("B"): "end"}])])]


@pytest.fixture(scope="module")
def reported(tmp_path_factory):
    folder = tmp_path_factory.mktemp("files")
    problems = [{"question": f"Q{at}", "answer": "-5", "candidates": [chain(a)]} for at, a in enumerate(ANSWERS)]
    for summary in sweep(folder, record(folder / "pool.jsonl", problems), "strategy=sc,greedy", "k=1"):
        amend(summary, lambda _: {"dataset": NAME})
    (folder / "report").mkdir()
    for earlier in ("report-friedman.csv", "report-2026.csv"):
        (folder / "report" / earlier).write_text("earlier")
    with redirect_stdout(io.StringIO()) as printed:
        assert main(["report", str(folder)]) == 0
    return folder / "report", printed.getvalue()


def test_the_terminal_shows_the_table_the_finding_and_the_page(reported):
    folder, printed = reported
    assert re.search(r"sc +1 +20\.0 \[\d\.\d, 6\d\.\d\] +20\.0 +20\.0 +8", printed)
    assert "Paired tests at equal k: 0 of 1 significant" in printed
    assert r"[red]a_b & 50% $x$ \x1b[2J" in printed
    assert str(folder / "report.html") in printed


def test_a_narrow_terminal_cuts_no_figure(capsys):
    row = {Column("Name"): "picsar"} | {Column(f"set{n}", "percent"): Estimate(0.5, 0.4, 0.6) for n in range(5)}
    _print_table(Console(width=40), Table("accuracy", "T", [row]))
    assert re.search(r"picsar( +50\.0 \[40\.0, 60\.0\]){5}", capsys.readouterr().out)


def test_csv_has_numbers_that_a_program_can_read(reported):
    row = read_csv(reported[0] / "report-accuracy.csv")[1]
    assert (row["Dataset"], row["Strategy"], row["k"], row["Accuracy %"]) == (NAME, "sc", "1", "20")
    assert float(row["Accuracy % low"]) < 20 < float(row["Accuracy % high"])


def test_csv_holds_no_formula(reported):
    answers = [row["Answer"] for row in read_csv(reported[0] / "report-problems.csv") if row["Strategy"] == "sc"]
    assert answers == ["'=1+1", "'@SUM(A1)", "'-2+3", "-5", "caf\u00e9"]


def test_an_earlier_reports_tables_go_and_other_files_stay(reported):
    assert not (reported[0] / "report-friedman.csv").exists()
    assert (reported[0] / "report-2026.csv").read_text() == "earlier"


@pytest.mark.parametrize("fault", [OSError(errno.ENOSPC, "No space left on device"), KeyboardInterrupt()])
def test_a_failed_rewrite_leaves_the_earlier_report(reported, monkeypatch, fault):
    def fill_the_disk(*_):
        raise fault

    def contents():
        return {file.name: file.read_bytes() for file in reported[0].iterdir()}

    before = contents()
    monkeypatch.setattr(formats, "markdown", lambda _: "new")
    monkeypatch.setattr(formats, "write_csv", fill_the_disk)
    with pytest.raises((InputError, KeyboardInterrupt)):
        Report([reported[0].parent]).write(reported[0])
    assert contents() == before


def test_escape_codes_surrogates_and_secrets_get_nowhere(tmp_path, capsys):
    nasty, secret = "\x1b]0;x\x07\x9b\ud800", "sk-0123456789abcdef"
    problems = [{"question": f"Q{at}", "answer": "1", "candidates": [chain(1)]} for at in range(4)]
    pool = record(tmp_path / "pool.jsonl", problems)
    for at, summary in enumerate(sweep(tmp_path, pool, "strategy=sc,picsar", "k=1")):

        def spoil(row):
            chains = [row["candidates"][0] | {"text": f"${nasty}$ {nasty}", "answer": f"\\pi{nasty}"}]
            texts = dict.fromkeys(("question", "gold", "answer", "reason"), nasty)
            return row | texts | {"id": row["id"] + nasty, "columns": {nasty: nasty}, "candidates": chains}

        rewrite(summary, lambda found: [failed(spoil(found[0])) | {"error": nasty}, *map(spoil, found[1:])])
        sampling = training_config()["sampling"] | {"extra": {"api_key": f"{secret}{at}", "user": nasty * at}}
        amend(summary, lambda old, new=sampling: {"dataset": nasty, "config": old["config"] | {"sampling": new}})
        trained(tmp_path / f"trained{at}\x1b[2J", [{"step": 0, "heldout_pass1": 0.1}], at == 0, sampling=sampling)
    assert main(["report", str(tmp_path), "--by", nasty]) == 0
    assert main(["report", str(tmp_path), "--by", "absent"]) == 1
    printed = "".join(capsys.readouterr())
    assert "(blank)" not in printed
    assert not re.search(f"[\x1b\x07\x9b\ud800]|{secret}", printed)
    assert not [file for file in (tmp_path / "report").iterdir() if secret in file.read_text("utf-8")]


def test_no_file_shows_where_the_runs_lie(reported):
    assert not [file for file in reported[0].iterdir() if str(reported[0].parent) in file.read_text()]


def test_latex_escapes_names_in_captions_and_cells(reported):
    assert r"on {[}red{]}a\_b \& 50\% \$x\$ " in (reported[0] / "report.tex").read_text()
    escaped = r"\textbackslash{}input\{x\} \#\textasciicircum{}\textasciitilde{} -{}- a b & end \\"
    assert escaped in formats.latex(section_with("\\input{x} #^~ -- a\n\nb"))


@given(st.text("a \\`*_<>|$&;~[]()!#:\n", min_size=1).filter(str.strip))
def test_markdown_renders_any_cell_as_its_text(text):
    tokens = MarkdownIt().enable(["table", "strikethrough"]).parse(formats.markdown(section_with(text)))
    cell, last = [token.children for token in tokens if token.type == "inline"][-2:]
    assert [(part.type, part.content) for part in cell] == [("text", " ".join(text.split()))]
    assert last[0].content == "end"


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", ["_$x^$ <b> & \u6570", "a\x1b[2J\ud800"])
def test_a_figures_labels_are_text(name):
    svg = ElementTree.fromstring(charts.points([charts.Series(name, [1], [1], [0], [2])], "x", "y"))
    assert name.replace("\x1b", " ").replace("\ud800", " ") in svg.itertext()


def test_numbers_are_rounded_without_lying():
    assert Column("", "p").show(0.00004) == "<0.0001"
    assert Column("", "points").show(Estimate(-0.0001, -0.05, 0.05)) == "+0.0 [-5.0, +5.0]"
    assert Column("", "money").show(0.000012) == "0.000012"


def test_bad_folders_get_one_line(tmp_path, reported, capsys):
    file = reported[0] / "report.md"
    for arguments, message in [
        ([tmp_path / "absent"], "there is no folder"),
        ([tmp_path], "no runs under"),
        ([file], "is a file"),
        ([reported[0].parent, "-o", file], "cannot write the report"),
    ]:
        assert main(["report", *map(str, arguments)]) == 1
        (line,) = capsys.readouterr().err.strip().splitlines()
        assert message in line
    assert not list(tmp_path.iterdir())
