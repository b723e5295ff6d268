"""`orchestrator solve`, and what all commands share."""

import io
import json
import logging
import re
import signal
import subprocess
import sys
import textwrap
from contextlib import suppress

import pytest
import yaml
from loopback import Loopback, Reply

from orchestrator.cli import main
from orchestrator.cli.arguments import COMMANDS, LISTS
from orchestrator.config.catalog import choices

SMALL = "generator.model=HuggingFaceTB/SmolLM2-135M-Instruct"
ODD = "x=1, ${oc.env:HOME} ${x}$ [bold]二足す二 [/] :smile: 'é'?"


@pytest.fixture
def replay(tmp_path):
    chains = [
        {"text": "[red]So\x1b[2J \\boxed{4}", "token_logprobs": [-0.5] * 4, "answer_logprob": -0.25},
        {"text": "A long way round to \\boxed{5}", "token_logprobs": [-0.5] * 90, "answer_logprob": -0.1},
        {"text": "Cut o", "token_logprobs": [-0.1], "finish_reason": "length"},
    ]
    (tmp_path / "a (1).jsonl").write_text(json.dumps({"question": ODD, "candidates": chains}))
    return ["generator=replay", f"generator.path={tmp_path / 'a (1).jsonl'}", "k=3", "strategy=picsar"]


def test_the_output_shows_question_answer_chain_table_and_tokens(replay, capsys):
    assert main(["solve", ODD, *replay]) == 0
    out = capsys.readouterr().out
    for expected in (ODD, "Answer: 4", "[red]So\\x1b[2J", "-2.00", "-0.25", "could not win", "33% of the", "Tokens: "):
        assert expected in out
    assert "\x1b" not in out and "failed" not in out


def test_json_is_all_of_stdout_and_the_question_may_come_from_stdin(replay, capsys, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(f"\ufeff{ODD}\r\n".encode())))
    assert main(["solve", "-", replay[0], "--json", *replay[1:]]) == 0
    row = json.loads(capsys.readouterr().out)
    assert (row["question"], row["answer"], row["selected"]) == (ODD, "4", 0)
    assert [candidate["finish_reason"] for candidate in row["candidates"]] == ["stop", "pruned", "length"]


def test_a_question_may_begin_with_a_minus(capsys):
    assert main(["solve", "-3+5=?", "k=0"]) == 1
    assert "k: should be" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["?", "colour=red"], "unknown key colour"),
        (["?", "strategy=best"], "unknown strategy"),
        (["?", "k=0"], "k: should be"),
        ([" "], "the question is empty"),
        (["What", "is", "it?"], "quote a question"),
        (["word " * 9000, SMALL], "reads at most 8192"),
        (["?", "generator.model=./no/such/model"], "cannot load the model './no/such/model'"),
        (["?", "generator=replay:absent.jsonl"], "cannot read absent.jsonl"),
    ],
)
def test_bad_input_gets_one_line_and_a_failing_exit(arguments, message, capsys):
    assert main(["solve", *arguments]) == 1
    out, err = capsys.readouterr()
    assert (out, len(err.splitlines())) == ("", 1)
    assert message in err


def test_escape_codes_in_an_error_never_reach_the_terminal(capsys):
    with Loopback(lambda body: Reply("\x1b[2J\x9b1m\x07gone", status=400)) as server:
        assert main(["solve", "?", *server.overrides(), "k=1"]) == 1
    assert main(["export", "\x1b[2J\x9b", "-o", "a.csv"]) == 1
    refusal, absence = capsys.readouterr().err.splitlines()
    assert refusal.isprintable() and refusal.endswith("gone") and r"\x1b[2J\x9b" in absence


def test_logs_and_tracebacks_are_made_printable_too(capsys, caplog):
    assert main(["solve", "?", "k=0"]) == 1
    try:
        raise KeyError from OSError("\x1b]0;title\x07")
    except KeyError:
        logging.getLogger("library").exception("%s", "\x1b[2J")
        sys.excepthook(*sys.exc_info())
    for text in (caplog.text, capsys.readouterr().err):
        assert r"\x1b]0;title\x07" in text and "\x1b" not in text


def test_a_lone_surrogate_is_shown_and_stored(tmp_path, capsys):
    (tmp_path / "a.jsonl").write_text(json.dumps({"question": "?", "completions": ["\ud83d \\boxed{4\ud83d}"]}))
    assert main(["solve", "?", f"generator=replay:{tmp_path}/a.jsonl", "k=1", f"store={tmp_path}/store"]) == 0
    assert r"Answer: 4\ud83d" in capsys.readouterr().out


def test_solve_reuses_its_store(tmp_path, capsys):
    with Loopback() as server:
        for _ in range(2):
            assert main(["solve", "?", *server.overrides(), "k=2", "prune=false", f"store={tmp_path}/store"]) == 0
    assert (server.count, capsys.readouterr().out.count("Answer: 4")) == (2, 2)


def printed(capsys, *arguments):
    with suppress(SystemExit):
        assert main(arguments) == 0
    return capsys.readouterr().out


@pytest.mark.parametrize("command", [name for name, command in COMMANDS.items() if command.settings])
def test_help_names_every_key_and_choice(command, capsys):
    words, schema = re.findall(r"[\w.]+=?", printed(capsys, command, "--help")), COMMANDS[command].schema
    assert {word.rstrip("=").partition(".")[0] for word in words} >= set(schema.__dataclass_fields__) - {"groups"}
    assert set(words) >= {choice for group in schema.groups for choice in choices(group)} | {"sampling.temperature="}


def test_list_has_a_line_of_help_for_every_choice(capsys, tmp_path):
    everything = printed(capsys, "list")
    for group in filter(None, LISTS.values()):
        for choice in choices(group):
            assert re.search(rf"^  {choice}  +\w", everything, re.MULTILINE), choice
    assert re.search(r"keys of run:\n(  .*\n)*  output= +\w", everything)
    (tmp_path / "strategy").mkdir()
    (tmp_path / "strategy/mine.yaml").write_text("# \x1b[2JMine.\ndefaults: [sc]")
    assert re.search(r"  mine +\\x1b\[2JMine", printed(capsys, "list", "strategies", "--config-dir", str(tmp_path)))
    assert main(["list", "colours"]) == main(["list", "keys", "colour=red"]) == 1


def test_keys_are_those_of_the_chosen_backend_and_show_no_secret(capsys, monkeypatch):
    monkeypatch.setenv("ORCHESTRATOR_API_KEY", "hunter2-a")
    secrets = ["generator=openai:m", "generator.headers={X-Team:hunter2-b}", "sampling.extra={api_key:hunter2-c}"]
    for command in (["list", "keys"], ["solve", "--print-config"], ["serve", "--print-config"]):
        out = printed(capsys, *command, *secrets)
        assert "base_url" in out and "hunter2" not in out


@pytest.mark.parametrize("command", ["solve", "run", "train"])
def test_a_printed_config_reads_back_the_same(command, capsys, tmp_path):
    out = printed(capsys, command, "k=4", r"answer.instruction=${x} in \boxed{} é", "--print-config")
    (tmp_path / "mine.yaml").write_text(out)
    assert yaml.safe_load(out)["k"] == 4
    assert printed(capsys, command, "--print-config", "--config-dir", str(tmp_path), "--config-name", "mine") == out


def test_a_missing_extra_gives_the_command_that_installs_it(capsys, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    assert main(["solve", "?"]) == 1
    assert 'pip install ".[hf]"' in capsys.readouterr().err


def test_a_real_model_from_the_command_line():
    command = [sys.executable, "-m", "orchestrator", "solve", "What is 2 + 3?", SMALL, "k=3", "sampling.max_tokens=24"]
    done = subprocess.run([*command, "--json"], capture_output=True, text=True, check=True)
    assert [c["scores"]["reasoning_logprob"] < 0 for c in json.loads(done.stdout)["candidates"]] == [True] * 3
    assert done.stderr == ""


def test_a_users_backend_plugs_in_from_their_folder_and_ctrl_c_stops_it(tmp_path):
    for folder in ("conf/generator", "backends"):
        (tmp_path / folder).mkdir(parents=True)
    (tmp_path / "conf/generator/stuck.yaml").write_text("_target_: backends.mine.Stuck\nword: ready")
    (tmp_path / "backends/__init__.py").write_text("")
    backend = """
        import asyncio, time
        class Stuck:
            def __init__(self, word):
                self.word = word
            async def stream(self, request):
                print(self.word, flush=True)
                yield await asyncio.to_thread(time.sleep, 60)
    """
    (tmp_path / "backends/mine.py").write_text(textwrap.dedent(backend))
    command = [sys.executable, "-P", "-m", "orchestrator", "solve", "?", "generator=stuck", "strategy=greedy"]
    with subprocess.Popen(
        [*command, "--config-dir", "conf"],
        cwd=tmp_path,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        assert process.stderr.readline() == "ready\n"
        process.send_signal(signal.SIGINT)
        assert (process.wait(60), process.stderr.read()) == (130, "interrupted\n")
