"""Reads a model's tokenizer and settings, but not its weights."""

from typing import Any

from ..checkpoint import base_of, read_settings
from ..errors import ConfigError, one_line


def load_tokenizer(model: str, revision: str | None, trust_remote_code: bool) -> tuple[Any, int | None, list[int]]:
    """The tokenizer, the context length and the tokens that end a reply. An adapter has its base's, or its own."""
    from transformers import AutoConfig, AutoTokenizer, GenerationConfig

    base, base_revision = base_of(model, revision)
    has_tokenizer = base == model or read_settings(model, revision, "tokenizer_config.json")
    source, revision = (model, revision) if has_tokenizer else (base, base_revision)
    trust = {"trust_remote_code": trust_remote_code}
    try:
        config = AutoConfig.from_pretrained(base, revision=base_revision, **trust)
        # Mistral's own tokenizer, which would be chosen wherever vLLM is installed, has no chat template.
        tokenizer = AutoTokenizer.from_pretrained(
            source, config=config, revision=revision, mistral_format=False, **trust
        )
    except (OSError, ValueError) as error:
        raise ConfigError(f"cannot load the model {base!r}: {one_line(error)}") from error
    if not tokenizer.chat_template:  # a multimodal checkpoint may keep it with its processor
        tokenizer.chat_template = read_settings(source, revision, "chat_template.json").get("chat_template")
    try:
        ends = GenerationConfig.from_pretrained(base, revision=base_revision).eos_token_id
    except OSError:  # the file is optional
        ends = GenerationConfig.from_model_config(config).eos_token_id
    context = getattr(config.get_text_config(), "max_position_embeddings", None)
    return tokenizer, context, [ends] if isinstance(ends, int) else list(ends or ())
