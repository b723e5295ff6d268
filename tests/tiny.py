"""Tiny random models of real architectures, saved as checkpoints with a byte-level chat tokenizer."""

import re
from copy import deepcopy
from importlib.util import find_spec
from pathlib import Path

import torch
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors
from transformers import AutoConfig, AutoModelForCausalLM, PreTrainedTokenizerFast

TEMPLATE = (
    "{{ bos_token }}{% for m in messages %}<|turn|>{{ m.role }}\n{{ m.content }}<|end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|turn|>assistant\n{% endif %}"
)
_SIZE = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 4, "max_position_embeddings": 512}
_GROUPED = {"num_key_value_heads": 2, "head_dim": 8, "intermediate_size": 48}
ARCHITECTURES = {
    "qwen3": _GROUPED,
    "gemma2": _GROUPED | {"sliding_window": 8, "attn_logit_softcapping": 1.0, "final_logit_softcapping": 4.0},
    "gpt2": {},
    "mistral": _GROUPED | {"sliding_window": 5},
    "gpt_oss": _GROUPED | {"sliding_window": 6, "num_local_experts": 4, "num_experts_per_tok": 2},
    "lfm2": _GROUPED | {"layer_types": ["conv", "full_attention"]},
    "bloom": {},  # has its own attention code
}

_LINEAR = _GROUPED | {"layer_types": ["linear_attention", "full_attention"]}
_LINEAR |= {
    "linear_key_head_dim": 8,
    "linear_value_head_dim": 8,
    "linear_num_key_heads": 2,
    "linear_num_value_heads": 4,
}
_EXPERTS = {
    "num_experts": 2,
    "num_experts_per_tok": 1,
    "moe_intermediate_size": 16,
    "shared_expert_intermediate_size": 16,
}
_MAMBA = {"mamba_n_heads": 4, "mamba_d_state": 8, "mamba_chunk_size": 16, "shared_intermediate_size": 48}
HYBRIDS = {
    "lfm2": ARCHITECTURES["lfm2"],
    "qwen3_5_text": _LINEAR,
    "qwen3_next": _LINEAR | _EXPERTS,
    "granitemoehybrid": _MAMBA | {"layer_types": ["mamba", "attention"], "num_local_experts": 0},
}
_FACTORS = {"rope_type": "longrope", "short_factor": [1.0] * 4, "long_factor": [1.5, 3.0, 6.0, 12.0]}
LONG_ROPE = {"phi3": {"intermediate_size": 48, "original_max_position_embeddings": 48, "rope_parameters": _FACTORS}}


def tokenizer(template=TEMPLATE):
    alphabet = sorted(pre_tokenizers.ByteLevel.alphabet())
    vocabulary = {token: at for at, token in enumerate(["<s>", "</s>", "<|turn|>", "<|end|>", *alphabet, "Ċ>"])}
    inner = Tokenizer(models.BPE(vocabulary, [("Ċ", ">")]))  # one merge, across the end of the prompt
    inner.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    inner.decoder = decoders.ByteLevel()
    inner.add_special_tokens(["<s>", "</s>", "<|turn|>", "<|end|>"])
    inner.post_processor = processors.TemplateProcessing(single="<s> $A", special_tokens=[("<s>", 0)])
    return PreTrainedTokenizerFast(tokenizer_object=inner, bos_token="<s>", eos_token="</s>", chat_template=template)


def family(name):
    """The byte-level tokenizer under a real chat template that TRL ships, with the special tokens that it writes."""
    template = (Path(find_spec("trl").origin).parent / "chat_templates" / f"{name}.jinja").read_text()
    own = tokenizer(template)
    written = re.findall(r"<[|｜][\w▁]+[|｜]?>|<\w+\|>|</?think>|\[/?[A-Z_]{4,}\]", template)
    own.add_tokens(sorted({*written, *["<|constrain|>"] * (name == "gptoss")}), special_tokens=True)
    return own


def save_model(folder, architecture="qwen3", template=TEMPLATE, special=(), context=512, own=None, **generation):
    """`own` is a tokenizer to use instead of one made of `template` and `special`."""
    own = own or tokenizer(template)
    own.add_tokens(list(special), special_tokens=True)
    torch.manual_seed(0)
    ids = {"vocab_size": len(own), "bos_token_id": 0, "eos_token_id": 1, "pad_token_id": 1}
    size = _SIZE | {"max_position_embeddings": context}
    config = AutoConfig.for_model(
        architecture,
        **size,
        **deepcopy((ARCHITECTURES | HYBRIDS | LONG_ROPE).get(architecture, _GROUPED)),
        **ids,
        initializer_range=0.3,
    )
    model = AutoModelForCausalLM.from_config(config)
    model.generation_config.update(**generation)
    model.save_pretrained(folder)
    own.save_pretrained(folder)
    return str(folder)
