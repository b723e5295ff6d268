"""What the generator is sent for each of one question's chains."""

from dataclasses import replace

from ..answers import ModelAnswer
from ..answers.expected import expected_kind
from ..backends import Capability, ConfigError, Origin, Request, Steering, capabilities, name_of
from ..records.candidate import Candidate
from ..records.problem import Problem
from .forks import continuation_of
from .prompt import prompt_for
from .roles import Roles


class Requests:
    def __init__(self, problem: Problem, roles: Roles, chains_given: bool) -> None:
        self.problem, self.roles = problem, roles
        self.settings, self.needs = roles.settings, roles.settings.strategy.needs
        self.steering = Steering()
        self.can = () if chains_given else capabilities(roles.generator)
        self.forks = Capability.FORK in self.needs.generator or bool(self.settings.sampling.thinking_budget)
        self.statistics = not {Capability.CONFIDENCES, Capability.CERTAINTIES}.isdisjoint(self.needs.generator)

        # A grammar would start afresh after a prefill, and with each segment.
        is_enforced = Capability.RESPONSE_FORMAT in self.can and not (self.forks or problem.prefill)
        answer = self.settings.answer
        wanted = answer.response_format if isinstance(answer, ModelAnswer) else None
        self.response_format = (problem.response_format or wanted) if is_enforced else None
        self.kind = expected_kind(problem, answer, is_enforced)
        self.prompt = prompt_for(problem, self.settings, self.kind.instruction)

        asked = {
            Capability.TOOLS: problem.tools,
            Capability.PREFIX: problem.prefill,
            Capability.IMAGES: any(message.images for message in problem.messages),
        }
        for capability, is_asked in asked.items():
            if is_asked and not chains_given:
                self.require(capability)

    def require(self, capability: Capability) -> None:
        if capability not in self.can:
            raise ConfigError(f"the generator, {name_of(self.roles.generator)}, cannot {capability}")

    def for_segment(self, candidate: Candidate, max_tokens: int) -> Request:
        sampling = self.settings.sampling.greedy if self.needs.greedy else self.settings.sampling
        if max_tokens != sampling.max_tokens or sampling.thinking_budget:
            sampling = replace(sampling, max_tokens=max_tokens, thinking_budget=None)
        continuation, streamed = continuation_of(candidate), not self.roles.rescorer
        return Request(
            self.prompt,
            sampling,
            candidate.lineage.seed,
            Origin(self.problem.text, candidate.root, self.settings.seed),
            logprobs=streamed and bool(self.needs.generator),
            logprobs_if_any=self.needs.logprobs_if_any,
            statistics=streamed and self.statistics,
            prefix=self.problem.prefill,
            tools=self.problem.tools,
            tool_choice=self.problem.tool_choice,
            response_format=None if continuation else self.response_format,
            token_ids=self.forks or continuation is not None,
            continuation=continuation,
            pause_at=candidate.lineage.path[-1].stop,
            steering=self.steering,
        )
