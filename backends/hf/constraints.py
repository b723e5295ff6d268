"""Constrained decoding through llguidance: which tokens keep a chain within its response format."""

import logging
import threading
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

from ..chat.format import ChatFormat
from ..chat.tool_calls import CALL_MARKER
from ..errors import one_line, require_extra
from ..thinking import Block
from ..types import Request
from .grammar import Grammar

log = logging.getLogger("orchestrator")
_GRAMMARS_KEPT = 32


class Constraint:
    """One chain's place in its grammar."""

    def __init__(self, matcher: Any, position: int) -> None:
        self._matcher, self._position = matcher, position  # it has read the chain's ids up to there

    def masks(self, ids: Sequence[int], num_accepted: int) -> list[bytes]:
        """A byte for each token, zero where it is forbidden: after the accepted ids, then after each allowed draft.

        There are none once the matcher has failed, which leaves the rest of the chain free.
        """
        matcher, masks = self._matcher, []
        matcher.consume_tokens(ids[self._position : num_accepted])
        self._position = num_accepted
        masks.append(matcher.compute_logit_bias())
        for draft in ids[num_accepted:]:
            if matcher.is_stopped() or not matcher.try_consume_tokens([draft]):
                break
            masks.append(matcher.compute_logit_bias())
        matcher.rollback(len(masks) - 1)
        return [] if matcher.is_error() else masks


class Constraints:
    """Compiles response formats for one model."""

    def __init__(self, chat: ChatFormat) -> None:
        require_extra("hf", "llguidance")
        from llguidance.hf import from_tokenizer

        self._chat = chat
        self._vocabulary: Any = None
        try:
            self._vocabulary = from_tokenizer(chat.tokenizer, eos_token=sorted(chat.end_ids))
        except ValueError as error:
            log.warning("No schema can be enforced on %s: %s", chat.model, one_line(error))
        self._grammar = Grammar(chat, self._vocabulary)
        self._compiled = lru_cache(_GRAMMARS_KEPT)(self._compile)
        self._compiling = threading.Lock()  # a problem's chains all ask for one grammar at once

    def of(self, request: Request, ids: list[int], schema: Any, may_call: bool) -> Constraint | None:
        """For the chain that continues `ids`. None where nothing can be enforced; the reply is checked afterwards."""
        chat = self._chat
        marker = CALL_MARKER.match(chat.dialect.sample) if may_call and not chat.has_channels else None
        if self._vocabulary is None or not isinstance(schema, Mapping) or (may_call and not marker):
            return None
        prompt, opening = chat.prompt(request)
        begun = request.prefix or opening
        thinking = self._thinking(chat.tokenizer.decode(prompt, clean_up_tokenization_spaces=False), begun)
        outline = {"type": schema["type"]} if "type" in schema else {}
        for enforced in (schema, outline):
            with self._compiling:
                matcher = self._compiled(self._grammar.of(enforced, thinking, marker[0] if marker else ""))
            if matcher:
                matcher = matcher.deep_copy()
                matcher.consume_tokens(chat.reply_ids([begun]))
                return Constraint(matcher, len(prompt))
        return None

    def _thinking(self, prompt: str, begun: str) -> list[Block]:
        """The blocks that the reply has begun, or else those that the model has a token for or is told of."""
        blocks = self._chat.blocks
        if begun or prompt.rstrip().endswith(tuple(block.closer for block in blocks)):
            return [block for block in blocks if begun.lstrip().startswith(block.opener)]
        return [b for b in blocks if b.opener in prompt or self._grammar.begins_with_special_token(b.opener)]

    def _compile(self, grammar: str) -> Any:
        from llguidance import LLMatcher

        matcher = LLMatcher(self._vocabulary, grammar, log_level=0)
        if not matcher.is_error():
            return matcher
        log.warning(
            "A schema cannot be enforced in full, so replies are checked afterwards: %.200r", matcher.get_error()
        )
        return None
