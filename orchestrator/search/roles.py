"""Who fills each role. An impossible pairing is refused here, before any model loads or any call is paid for."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import cast

from ..backends import (
    Bindable,
    Capability,
    ConfigError,
    Evaluator,
    Generator,
    StepScorer,
    capabilities,
    require_installed,
)
from ..config import describe
from ..config.settings import Settings
from ..strategies import Auto

_LOCAL_EVALUATOR = "evaluator=hf:HuggingFaceTB/SmolLM2-360M-Instruct"


@dataclass(frozen=True)
class Roles:
    settings: Settings
    generator: Generator
    evaluator: Evaluator
    prm: StepScorer
    rescorer: str | None  # the role that teacher-forces whole chains, where the stream brings no log-probs

    @classmethod
    def assign(cls, settings: Settings, generator: Generator, chains_given: bool = False) -> "Roles":
        needs = settings.strategy.needs
        evaluator = cast(Evaluator, generator if settings.evaluator is None else settings.evaluator)
        prm = settings.prm
        if needs.prm and isinstance(prm, Bindable):
            prm = prm.bind(generator, evaluator)

        name = type(settings.strategy).__name__
        of_generator, of_evaluator, rescorer = set(needs.generator), set(needs.evaluator), None
        if needs.proxy:
            rescorer = "evaluator"
            of_evaluator |= of_generator - {Capability.LOGPROBS} | {Capability.SCORE}
            of_generator = set()
        elif chains_given and of_generator:
            rescorer = "generator"
            of_generator.add(Capability.SCORE)
        if not chains_given:
            of_generator.add(Capability.GENERATE)
            if admit := getattr(generator, "admit", None):  # chains that a run cut short suit only that run's settings
                admit(describe(settings.strategy), settings.k, settings.seed)
        if settings.sampling.thinking_budget and not chains_given:
            advice = "use hf, vllm, vllm_server, sglang or llamacpp, or the provider's own field in sampling.extra"
            _require("sampling.thinking_budget", "generator", generator, {Capability.FORK}, advice)

        if Capability.FORK in needs.generator and (chains_given or needs.proxy):
            raise ConfigError(f"{name} continues chains from their tokens, so it needs the generator's own chains")
        if settings.escalate and not needs.confidence:
            raise ConfigError(f"{name} does not say how sure it is, which escalate needs; use strategy=adaptive")
        if settings.budget.cost and not chains_given and Capability.PRICE not in capabilities(generator):
            raise ConfigError("budget.cost needs a generator with a known price")
        proxy = "set strategy.proxy=true and name an evaluator, or " if hasattr(settings.strategy, "proxy") else ""
        forking = "use hf, vllm, vllm_server, sglang or llamacpp, or " if Capability.FORK in of_generator else ""
        _require(name, "generator", generator, of_generator, f"{forking or proxy}use a strategy such as sc")
        _require(name, "evaluator", evaluator, of_evaluator, f"add {_LOCAL_EVALUATOR}")
        _require(name, "prm", prm, needs.prm, f"name another, or for a judge add {_LOCAL_EVALUATOR}")
        return cls(settings, generator, evaluator, cast(StepScorer, prm), rescorer)

    @property
    def has_check(self) -> bool:
        """The reward model is the user's own function."""
        return bool(self.settings.strategy.needs.prm) and getattr(self.prm, "scores_whole_replies", False)

    def require_installed(self) -> None:
        """So that no chain is paid for before a missing evaluator is noticed."""
        needs = self.settings.strategy.needs
        if needs.evaluator or needs.proxy:
            require_installed(self.evaluator)
        if needs.prm:
            require_installed(self.prm)

    def voting(self) -> "Roles":
        """The same backends, with what `strategy=auto` chooses where no scorer can be used."""
        return Roles.assign(replace(self.settings, evaluator=None, strategy=Auto()), self.generator)


def _require(strategy: str, role: str, backend: object, needed: Collection[Capability], advice: str) -> None:
    if needed and (lacking := sorted(set(needed) - set(capabilities(backend)))):
        if hint := getattr(backend, "hints", {}).get(lacking[0]):
            advice += f" ({hint})"
        raise ConfigError(
            f"{strategy} needs the {role} to {lacking[0]}, which this {type(backend).__name__} cannot; {advice}"
        )
