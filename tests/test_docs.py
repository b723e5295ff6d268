"""Runs the manual's examples on the smallest model, with little to do. Those that need a service are only parsed."""

import re
import shlex
import sys
from contextlib import ExitStack
from importlib import import_module
from pathlib import Path

import pytest

from orchestrator import cli, config
from orchestrator.cli.solve import SolveSettings
from orchestrator.experiments.settings import RunSettings
from orchestrator.server import Server, ServeSettings
from orchestrator.training.settings import TrainSettings

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
SCHEMAS = {"solve": SolveSettings, "run": RunSettings, "serve": ServeSettings, "train": TrainSettings}
# An API, a GPU, a large model, or a file of the reader's.
OUT_OF_REACH = re.compile(
    r'[="](openai|vllm|litellm|skywork|quantile|RLHFlow|MODEL)|file:|hub:|\.path=|experiment=|runs/(a|svamp|smol)\b'
)
BRIEFLY = {"solve": [], "serve": ["port=0"], "run": ["dataset=demo", "dataset.limit=1", "k=2"]}
BRIEFLY["train"] = ["task.steps=1", "task.problems=1", "heldout.size=1"]


def blocks(page):
    text = re.sub(r"SmolLM2-(360M|1\.7B)", "SmolLM2-135M", page.read_text())
    return re.findall(r"^```(\w+)\n(.*?)^```", text, re.MULTILINE | re.DOTALL)


def commands(language, code):
    lines = code.replace("\\\n", " ") if language == "sh" else ""
    return [shlex.split(line, comments=True) for line in re.findall(r"(?:^|-m )orchestrator (.*)", lines, re.MULTILINE)]


def shortened(words):
    added = BRIEFLY.get(words[0], [])
    keys = tuple(override.partition("=")[0] + "=" for override in added)
    return [word for word in words if not word.startswith(keys)] + added


@pytest.fixture
def _small(tmp_path, monkeypatch, small_model):
    """Every hub model is the one that is already loaded, and chains are short."""
    compose = import_module("orchestrator.config.compose").Composer.tree
    shared, own_engine = small_model.engine, type(small_model).engine.func

    def tree(self, overrides, values):
        return compose(self, [*overrides, ("sampling.max_tokens", "12")], values)

    def engine(backend):
        return vars(backend).setdefault("engine", own_engine(backend)) if Path(backend.model).is_dir() else shared

    monkeypatch.setattr("orchestrator.config.compose.Composer.tree", tree)
    monkeypatch.setattr("orchestrator.backends.HF.engine", property(engine))
    monkeypatch.setattr(sys, "path", sys.path.copy())
    monkeypatch.chdir(tmp_path)


def check_keys(words):
    args = cli.parse(words)
    if args.command in SCHEMAS:
        jobs = config.expand_sweep(args.overrides) if "-m" in words else [args.overrides]
        for job in (jobs[0], jobs[-1]):
            config.load(job, args.config_dir, args.config_name, schema=SCHEMAS[args.command])


@pytest.mark.usefixtures("_small")
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_run(page, capsys):
    """A block that begins with a file's name is saved as that file."""
    url = "http://127.0.0.1:8000"
    with ExitStack() as stack:
        for language, code in blocks(page):
            if name := re.match(r"# (\S+\.(?:py|yaml))\n", code):
                Path(name[1]).parent.mkdir(parents=True, exist_ok=True)
                Path(name[1]).write_text(code)
            elif language == "python":
                program = compile(code.replace("http://127.0.0.1:8000", url), page.name, "exec")
                if not OUT_OF_REACH.search(code):
                    exec(program, {})
            for words in commands(language, code):
                check_keys(words)
                if words[0] == "serve":
                    url = stack.enter_context(Server(config.load(shortened(words)[1:], schema=ServeSettings))).url
                elif not OUT_OF_REACH.search(" ".join(words)):
                    assert cli.main(shortened(words)) == 0, capsys.readouterr().err


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_a_file_and_a_heading(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / (target or page.name)
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).replace(" ", "-").lower() for heading in headings]
