"""Overrides, users' YAML, and what is refused."""

import json

import hydra
import pytest
from hydra.core.global_hydra import GlobalHydra
from hypothesis import given, settings
from hypothesis import strategies as st

from orchestrator import ConfigError, Orchestrator, config
from orchestrator.backends import HF, Ensemble
from orchestrator.config.settings import Settings
from orchestrator.config.sharing import BackendCache
from orchestrator.strategies import Auto, PiCSAR, PRMRerank, SelfConsistency


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


def test_the_sdk_and_the_command_line_share_their_defaults():
    default = Orchestrator().settings
    assert default == Orchestrator.from_config([]).settings
    assert (default.generator, default.evaluator, default.strategy) == (HF(), None, Auto())
    assert (default.k, default.seed, default.prune, default.generator.trust_remote_code) == (6, 0, True, False)
    assert default.sampling.max_tokens >= 4096


def test_names_mappings_objects_and_overrides_say_the_same():
    typed = ["generator=hf:a/b:c", "strategy.aggregate=last", "strategy=prm", "k=3", "sampling.top_p=0.9"]
    keys = {"k": 3, "sampling": {"top_p": 0.9}}
    expected = Orchestrator.from_config(typed).settings
    assert Orchestrator("hf:a/b:c", strategy={"name": "prm", "aggregate": "last"}, **keys).settings == expected
    assert Orchestrator(HF("a/b:c"), strategy=PRMRerank(aggregate="last"), **keys).settings == expected
    assert config.instantiate(config.describe(expected)) == expected


@pytest.mark.parametrize("path", ["~/my (1).csv", "2027_01", "1e3", "a,b=c", "données/${x}", "C:\\a\\${b}", "[1]"])
def test_a_path_stays_the_text_typed(path):
    assert config.load(["generator=replay", f"generator.path={path}"]).generator.path == path
    assert config.load([f"generator=replay:{path}"]).generator.path == path


@settings(max_examples=25)
@given(st.text("a1 \\${}:,=[]()é?", min_size=1))
def test_any_text_value_survives(text):
    assert config.load([f"answer.instruction={text}"]).answer.instruction == text


def test_labels_keep_their_zeros():
    assert list(config.load(["answer=label", "answer.labels=[02134, no, null]"]).answer.labels) == [
        "02134",
        "no",
        "null",
    ]


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["stratgy=sc"], "unknown key stratgy; did you mean strategy?"),
        (["generator.modle=x"], "did you mean generator.model?"),
        (["sampling.temp=1"], "unknown key sampling.temp; did you mean sampling.temperature?"),
        (["temperature=0.5"], "did you mean sampling.temperature?"),
        (["generator.max_tokens=5"], "did you mean sampling.max_tokens?"),
        (["max-token=5"], "did you mean sampling.max_tokens?"),
        (["model=x"], "did you mean generator.model or prm.model?"),
        (["base_url=x"], "did you mean generator.base_url, with generator="),
        (["strategy.online=true"], "did you mean strategy.online, with strategy=deepconf or"),
        (["budget.colour=red"], "the keys are tokens, cost"),
        (["generator=[hf:a,hf:b]", "generator.dtype=auto"], "which of the generators"),
        (["system=caf\udce9"], "system is not valid UTF-8"),
        (["strategy=best"], "unknown strategy 'best'; choose from"),
        (["strategy="], "unknown strategy"),
        (["strategy=sc,usc"], "run -m"),
        (["strategy=sc", "strategy.normalize=true"], "unknown key strategy.normalize"),
        (["k=0"], "k: should be greater than or equal to 1"),
        (["k=many"], "k: should be a valid integer"),
        (["k=true"], "k: should be a valid integer"),
        (["k=6,16"], "run -m"),
        (["k.x=1"], "k: should be"),
        (["sampling.top_p=0"], "sampling.top_p"),
        (["sampling.temperature=nan"], "sampling.temperature"),
        (["generator=replay"], "add generator.path="),
        (["strategy=picsar", "strategy.template=no fields"], "{question}"),
        (["strategy._target_=no.such.Thing"], "cannot import"),
        (["answer=json", "answer.schema=" + "{a:" * 200 + "1" + "}" * 200], "nested too deeply"),
        (["plus"], "key=value"),
    ],
)
def test_bad_config_gets_one_clear_line(overrides, message):
    with pytest.raises(ConfigError) as caught:
        config.load(overrides)
    assert message in str(caught.value) and "\n" not in str(caught.value)


LATEX = [r"\boxed{}", r"\frac12", r"\text{m}", r"2\times3", r"x\to0", r"\right)", r"\neq", r"$a\ne b$", r"\alpha"]
LATEX += [r"\vec v", r"\epsilon", r"the \nu here", r"\nabla", r"\Pi", r"\Lambda", r"\sqrt2", r"\underline x"]


@pytest.mark.parametrize("latex", LATEX)
def test_latex_in_double_quotes_never_becomes_a_control_character(tmp_path, latex):
    write(tmp_path, {"mine.yaml": f'answer:\n  instruction: "Use {latex}."\n'})
    with pytest.raises(ConfigError, match="single quotes"):
        config.load([], tmp_path, "mine")


def test_latex_that_was_written_well_and_real_line_breaks_stay(tmp_path):
    text = " ".join(LATEX)
    lines = "Go on:\r\ne.g. so\ni) one\nu = 3 costs $5\n\to = 1\tand\nnot two"
    write(tmp_path, {"mine.yaml": f"answer:\n  instruction: '{text}'\nsystem: {json.dumps(lines)}\n"})
    loaded = config.load([], tmp_path, "mine")
    assert (loaded.answer.instruction, loaded.system) == (text, lines)
    assert config.load([f'system="{text}"']).system == config.load([f"system={text}"]).system == text
    assert config.load(values={"sampling": {"stop": ["\x1b"]}}).sampling.stop == ("\x1b",)


def test_a_shell_or_python_that_ate_the_backslash_is_caught_too():
    with pytest.raises(ConfigError, match=r"answer.instruction holds .* U\+0008, where \\boxed was probably meant"):
        config.load(["answer.instruction=Use \boxed{}"])
    with pytest.raises(ConfigError, match=r"examples.reply .* \\frac was"):
        Orchestrator(examples=[{"question": "Half?", "reply": "\frac12"}])


def test_several_generators_may_be_listed(tmp_path):
    write(tmp_path, {"mine.yaml": "generator: [hf:a, {name: hf, model: b}]"})
    listed = config.load(["generator=[hf:a,hf:b]"]).generator
    assert listed == config.load([], tmp_path, "mine").generator == Ensemble((HF("a"), HF("b")))
    assert config.load(["generator=hf:c"], tmp_path, "mine").generator == HF("c")


def test_evaluator_model_alone_names_a_local_model():
    assert config.load(["evaluator.model=2027"]).evaluator == HF("2027")


def test_one_model_in_several_roles_is_one_backend():
    overrides = ["generator.model=m", "generator.batch_size=4", "evaluator.model=m", "prm.model=m"]
    shared = Orchestrator.from_config(overrides).settings
    assert shared.generator is shared.evaluator is shared.prm.backend
    other = Orchestrator.from_config([*overrides, "evaluator.dtype=bfloat16"]).settings
    assert other.generator is not other.evaluator


def test_a_sweep_reuses_models_and_frees_those_it_is_done_with():
    cache = BackendCache()
    jobs = config.expand_sweep(["generator.model=025,b", "k=range(1,3)"])
    generators = [Orchestrator.from_settings(config.load(job), cache).settings.generator for job in jobs]
    assert [generator.model for generator in generators] == ["025", "025", "b", "b"]
    assert generators[0] is generators[1] and generators[0] not in cache.backends


def test_escalation_lists_generators_by_name():
    assert config.load(["escalate=[hf:a/b,hf:c/d]"]).escalate == [HF("a/b"), HF("c/d")]


@pytest.mark.parametrize("defaults", ["- strategy: sc", "- override /strategy: sc", "- strategy: sc\n  - _self_"])
def test_a_users_own_file_sets_groups_and_keys_and_overrides_win(tmp_path, defaults):
    write(tmp_path, {"mine.yaml": f"defaults:\n  {defaults}\nk: 9\nseed: ${{k}}\ngenerator:\n  model: m\n"})
    loaded = config.load(["k=4"], tmp_path, "mine")
    assert (loaded.strategy, loaded.k, loaded.seed, loaded.generator) == (SelfConsistency(), 4, 4, HF("m"))
    assert config.load(["strategy=picsar"], tmp_path, "mine.yaml").strategy == PiCSAR()


def test_a_users_own_group_files_and_experiments(tmp_path):
    files = {
        "generator/mine.yaml": "defaults: [hf]\nmodel: m\n",
        "experiment/big.yaml": "# @package _global_\ndefaults:\n  - override /generator: mine\nk: 32\n",
        "broken.yaml": "k: [",
    }
    loaded = config.load(["+experiment=big"], write(tmp_path, files))
    assert (loaded.generator, loaded.k) == (HF("m"), 32)
    for name in ("broken", "absent"):
        with pytest.raises(ConfigError, match=name):
            config.load([], tmp_path, name)


def test_from_config_works_inside_a_users_hydra_app(tmp_path):
    write(tmp_path, {"app.yaml": "n: 5\nreasoner:\n  strategy: sc\n  k: ${n}\n  generator: {name: hf, model: m}\n"})
    with hydra.initialize_config_dir(str(tmp_path), version_base=None):
        theirs = GlobalHydra.instance().hydra
        assert Orchestrator.from_config(["k=2"]).settings.k == 2
        loaded = Orchestrator.from_config(hydra.compose("app").reasoner).settings
        assert GlobalHydra.instance().hydra is theirs
    assert (type(loaded), loaded.k, loaded.generator, loaded.strategy) == (Settings, 5, HF("m"), SelfConsistency())
