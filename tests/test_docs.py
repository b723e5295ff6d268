"""Plans every command of the manual, and runs its examples on the smallest model unless they need a service."""

import json
import re
import shlex
import socket
import sys
from contextlib import ExitStack
from importlib.util import find_spec
from pathlib import Path

import pytest

from orchestrator import ConfigError, Orchestrator, cli, config
from orchestrator.cli.arguments import COMMANDS
from orchestrator.config.compose import Composer
from orchestrator.config.settings import Settings
from orchestrator.datasets import Dataset, Example
from orchestrator.server import Server, ServeSettings

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# An API, a GPU, a large model, a file of the reader's, or chains long enough to be right.
OUT_OF_REACH = re.compile(
    r'[="](openai|vllm|litellm|skywork|quantile|qwen|RLHFlow|MODEL)|file:|hub:|\bpath=|experiment=|runs/(a|svamp|smol)\b'
    r"|replay:\S+\.jsonl|--as "
)
BRIEFLY = {"solve": ["k=2"], "serve": ["port=0"], "run": ["dataset=demo", "dataset.limit=1", "k=2"]}
BRIEFLY["train"] = ["task.steps=1", "task.problems=1", "heldout.size=1", "k=2"]
ENGINES = {"torch", "transformers", "vllm", "litellm", "ray"}
ROLES = ("strategy=", "generator=", "evaluator=", "prm=", "experiment=")


def blocks(page):
    return re.findall(r"^```(\w+)\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def commands(language, code):
    lines = code.replace("\\\n", " ") if language == "sh" else ""
    found = re.findall(r"(?:^|-m )orchestrator (.*)", lines, re.MULTILINE)
    return [shlex.split(re.sub(r" [>|] [^'\"]*$", "", line), comments=True) for line in found]


def smallest(text):
    return re.sub(r"SmolLM2-(360M|1\.7B)", "SmolLM2-135M", text)


def shortened(words):
    added = BRIEFLY.get(words[0], [])
    keys = tuple(override.partition("=")[0] + "=" for override in added)
    return [smallest(word) for word in words if not word.startswith(keys)] + added


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path.copy())
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def _small(monkeypatch, small_model):
    """Every hub model is the one that is already loaded, and chains are short."""
    compose, shared, own_engine = Composer.tree, small_model.engine, type(small_model).engine.func

    def tree(self, overrides, values):
        return compose(self, [*overrides, ("sampling.max_tokens", "8")], values)

    def engine(backend):
        return vars(backend).setdefault("engine", own_engine(backend)) if Path(backend.model).is_dir() else shared

    monkeypatch.setattr(Composer, "tree", tree)
    monkeypatch.setattr("orchestrator.backends.HF.engine", property(engine))


def covering(jobs):
    """Enough of a sweep's jobs to have every value, and every combination of strategy and backends."""
    seen = set()
    for job in jobs:
        parts = {*job, tuple(word for word in job if word.startswith(ROLES))}
        if parts - seen:
            seen |= parts
            yield job


def stand_in_for_recordings(words):
    chain = {"text": "1", "token_logprobs": [-1], "answer_logprob": -1, "step_scores": [1]}
    for name in re.findall(r"(?:replay:|(?:generator|prm)\.path=)(\S+\.jsonl)", " ".join(words)):
        Path(name).write_text(json.dumps({"question": "?", "candidates": [chain]}))


def plan(words):
    """With no engine and no network. A dataset is one made-up problem, since its rows are elsewhere."""
    args = cli.parse(words)
    if not COMMANDS[args.command].settings:
        return
    stand_in_for_recordings(words)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("orchestrator.backends.errors.find_spec", lambda n: None if n in ENGINES else find_spec(n))
        patch.setattr(socket.socket, "connect", lambda *_: pytest.fail("planning used the network"))
        patch.setattr("orchestrator.config.revisions._hub_revision", lambda *_: None)
        patch.setattr(Dataset, "_contents", ([Example("1", "What is 2 + 2?", None)], {}))
        if args.command == "run":
            flags = [word for word in words if word not in args.overrides]
            for job in covering(config.expand_sweep(args.overrides)) if args.multirun else [args.overrides]:
                assert cli.main([*flags, *job, "output=planned", "--dry-run"]) == 0, words
        else:
            settings = config.load(
                args.overrides, args.config_dir, args.config_name, schema=COMMANDS[args.command].schema
            )
            if isinstance(settings, Settings) and args.command != "processbench":
                Orchestrator.from_settings(settings).check()


def test_planning_refuses_an_impossible_pairing():
    with pytest.raises(AssertionError):
        plan(["run", "-m", "experiment=picsar_llama", "strategy=sc,self_certainty", "k=6,16"])
    with pytest.raises(ConfigError, match="to score a given text"):
        plan(["solve", "?", "generator=openai:a", "strategy=picsar"])


@pytest.mark.usefixtures("_small")
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_plan_and_run(page, capsys):
    """A block that begins with a file's name is saved as that file."""
    url = "http://127.0.0.1:8000"
    with ExitStack() as stack:
        for language, code in blocks(page):
            if name := re.match(r"# (\S+\.(?:py|yaml))\n", code):
                Path(name[1]).parent.mkdir(parents=True, exist_ok=True)
                Path(name[1]).write_text(smallest(code))
            elif language == "python":
                program = compile(smallest(code).replace("http://127.0.0.1:8000", url), page.name, "exec")
                if not OUT_OF_REACH.search(code):
                    exec(program, {})
            for words in commands(language, code):
                plan(words)
                if OUT_OF_REACH.search(" ".join(words)) or "--dry-run" in words:
                    continue
                if words[0] == "serve":
                    url = stack.enter_context(Server(config.load(shortened(words)[1:], schema=ServeSettings))).url
                else:
                    assert cli.main(shortened(words)) == 0, capsys.readouterr().err


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_a_file_and_a_heading(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / (target or page.name)
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).replace(" ", "-").lower() for heading in headings]
