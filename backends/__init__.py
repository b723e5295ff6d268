"""How tokens and scores are obtained. The rest of the product imports backends from here only."""

from .chat.format import ChatFormat
from .chat.response_format import json_schema_of
from .chat.tool_calls import split_calls
from .chat.tool_use import offered_tools
from .checkpoint import Checkpoint
from .errors import (
    BackendError,
    ConfigError,
    ContextError,
    InputError,
    MissingExtraError,
    OrchestratorError,
    StorageError,
    one_line,
    require_extra,
)
from .hf import HF
from .options import Count, Name, Positive, Share, options
from .protocols import (
    Backend,
    Bindable,
    Capability,
    Chooser,
    Evaluator,
    Generator,
    Priced,
    Scorer,
    StepScorer,
    aclose,
    capabilities,
    choose,
    delegate_of,
    name_of,
)
from .remote.litellm import LiteLLM
from .remote.openai import OpenAI
from .replay.backend import Replay
from .rewards import Judge, OutcomeRM, QuantilePRM, QwenPRM, ReplayedSteps, RewardModel, ShepherdPRM, SkyworkPRM
from .stops import stream_chain
from .thinking import THINK_CLOSE, THINK_OPEN, split_thinking
from .types import (
    ChoiceRequest,
    Chunk,
    Continuation,
    FinishReason,
    Message,
    Origin,
    Playhead,
    Request,
    Sampling,
    ScoreRequest,
    Scores,
    Spend,
    Steering,
    StepRequest,
    ToolCall,
)
from .vllm import VLLM

__all__ = [
    "HF",
    "THINK_CLOSE",
    "THINK_OPEN",
    "VLLM",
    "Backend",
    "BackendError",
    "Bindable",
    "Capability",
    "ChatFormat",
    "Checkpoint",
    "ChoiceRequest",
    "Chooser",
    "Chunk",
    "ConfigError",
    "ContextError",
    "Continuation",
    "Count",
    "Evaluator",
    "FinishReason",
    "Generator",
    "InputError",
    "Judge",
    "LiteLLM",
    "Message",
    "MissingExtraError",
    "Name",
    "OpenAI",
    "OrchestratorError",
    "Origin",
    "OutcomeRM",
    "Playhead",
    "Positive",
    "Priced",
    "QuantilePRM",
    "QwenPRM",
    "Replay",
    "ReplayedSteps",
    "Request",
    "RewardModel",
    "Sampling",
    "ScoreRequest",
    "Scorer",
    "Scores",
    "Share",
    "ShepherdPRM",
    "SkyworkPRM",
    "Spend",
    "Steering",
    "StepRequest",
    "StepScorer",
    "StorageError",
    "ToolCall",
    "aclose",
    "capabilities",
    "choose",
    "delegate_of",
    "json_schema_of",
    "name_of",
    "offered_tools",
    "one_line",
    "options",
    "require_extra",
    "split_calls",
    "split_thinking",
    "stream_chain",
]
