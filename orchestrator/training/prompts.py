"""The policy's prompts, token for token as `solve` writes them, and the lengths they must keep to."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import Any

from ..backends import HF, VLLM, ChatFormat, ConfigError, ContextError, Message, Request, StepRequest
from ..backends.rewards import Judge, RewardModel
from .data import Data, Task
from .rollouts import Rollout
from .settings import TrainSettings

log = logging.getLogger("orchestrator")


class Prompts:
    def __init__(self, settings: TrainSettings) -> None:
        self.settings, self.chat = settings, ChatFormat.of(settings.generator)
        if self.chat.template.is_plain_text:  # TRL's rollouts would run on into an invented next question
            raise ConfigError(f"{self.chat.model} has no chat template; set generator.chat_template to train it")
        self._prompt = cache(self._render)

    def ids(self, prompt: str) -> list[int]:
        return self._prompt(prompt)[0]

    def rollout(self, task: Task, ids: Sequence[int]) -> Rollout:
        """Special tokens stay in the text, since some mark thinking."""
        has_ended = ids[-1] in self.chat.end_ids
        text = self.chat.tokenizer.decode(ids[:-1] if has_ended else ids, clean_up_tokenization_spaces=False)
        return Rollout(task, self._prompt(task.prompt)[1] + text, len(ids), not has_ended)

    def within_limits(self, data: Data, max_prompt_tokens: int | None, prm: Any) -> Data:
        """`data` without the prompts that were asked to be left out. The rest must leave room for a whole rollout."""
        for heldout in data.heldout.values():
            for task in heldout.tasks:
                self.ids(task.prompt)  # raises if the policy cannot read it
        kept = tasks = data.train.tasks
        if max_prompt_tokens:
            kept = [task for task in tasks if self._fits(task, max_prompt_tokens)]
            log.info("Left out %d of %d problems for their length", len(tasks) - len(kept), len(tasks))
        if longest := max(kept, key=lambda task: len(self.ids(task.prompt)), default=None):
            check_room(self.chat, len(self.ids(longest.prompt)), self.settings.sampling.max_tokens)
            self._check_prm(prm, longest.question)
        return replace(data, train=replace(data.train, tasks=kept))

    def _fits(self, task: Task, limit: int) -> bool:
        try:
            return len(self.ids(task.prompt)) <= limit
        except ContextError:
            return False

    def _check_prm(self, prm: Any, question: str) -> None:
        if isinstance(prm, RewardModel):
            chat, prompt = prm.chat, prm.lay_out(StepRequest(question, ("1",))).length
        elif isinstance(prm, Judge) and isinstance(prm.backend, HF | VLLM):
            chat = ChatFormat.of(prm.backend)
            prompt = len(chat.choices(prm.conversation(StepRequest(question, ("1",))))[0])
        else:
            return
        check_room(chat, prompt, self.settings.sampling.max_tokens)

    def _render(self, prompt: str) -> tuple[list[int], str]:
        return self.chat.prompt(Request((Message("user", prompt),), self.settings.sampling))


def check_room(chat: ChatFormat, prompt: int, reply: int) -> None:
    if chat.context and prompt + reply > chat.context:
        raise ConfigError(
            f"{chat.model} reads at most {chat.context} tokens, but the longest prompt takes {prompt} and a rollout "
            f"up to {reply}; lower sampling.max_tokens or leave out the longest problems"
        )
