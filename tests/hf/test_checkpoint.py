"""What is known of a model before it loads."""

import json
import subprocess
import sys

import pytest

from orchestrator import ConfigError
from orchestrator.backends import HF, VLLM


def folder_with(folder, name="config.json", **settings):
    folder.mkdir(exist_ok=True)
    (folder / name).write_text(json.dumps(settings))
    return str(folder)


@pytest.mark.parametrize(
    ("config", "own", "on_vllm"),
    [
        ({"dtype": "bfloat16"}, "bfloat16", "bfloat16"),
        ({"torch_dtype": "float16"}, "float16", "float16"),
        ({"dtype": None, "text_config": {"dtype": "bfloat16"}}, "bfloat16", "bfloat16"),
        ({"model_type": "gpt2"}, "float32", "bfloat16"),
    ],
)
def test_the_precision_that_auto_picks(tmp_path, monkeypatch, config, own, on_vllm):
    monkeypatch.setattr("orchestrator.backends.vllm.config.has_accelerator", lambda: False)
    base = folder_with(tmp_path / "base", **config)
    for model in (base, folder_with(tmp_path / "lora", "adapter_config.json", base_model_name_or_path=base)):
        assert [HF(model, device=device).precision for device in ("cpu", "cuda:1")] == ["float32", own]
        assert VLLM(model).precision == on_vllm
        assert HF(model, dtype="float16").precision == VLLM(model, dtype="float16").precision == "float16"


def test_a_damaged_config_is_named(tmp_path):
    (tmp_path / "config.json").write_text("{")
    with pytest.raises(ConfigError, match=r"config\.json is not a JSON object"):
        _ = VLLM(str(tmp_path)).precision


def test_capabilities_and_precision_need_no_engine(tmp_path):
    code = (
        "import sys; sys.modules.update(torch=None, transformers=None, vllm=None)\n"
        "from orchestrator.backends import HF, VLLM\n"
        "print(*(kind(sys.argv[1]).precision for kind in (HF, VLLM) if kind().capabilities))"
    )
    done = subprocess.run([sys.executable, "-c", code, tmp_path], capture_output=True, text=True, check=True)
    assert done.stdout.split() == ["float32", "bfloat16"]
